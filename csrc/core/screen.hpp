// The error bound that lets a search discard pairs after an 8-bit integer product.
//
// A unit vector a is stored as step * q with integer q, leaving the residue ea = a - step * q.
// By Cauchy-Schwarz, |a.b - step_a * step_b * (qa.qb)| <= |ea| + |eb| + |ea| |eb|. The integer
// product is exact: 65,536 dimensions of 127 * 127 fit in int32.
#pragma once

#include "core/score.hpp"

namespace ffe {

constexpr float kLargestLevel = 127;

// Of one vector, or of a group that shares a step.
struct Quantisation {
  float step;
  float residue;  // at least the length of any member's residue
};

// The level nearest to a component of a unit vector. Adds the square of what is left over to `residue`.
// A step of at least the largest component over the largest level keeps the level in range.
FFE_SHARED int32_t nearest_level(float unit, float step, float per_step, float& residue) {
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves no bits for a fraction
  const float level = unit * per_step + kRounder - kRounder;
  const float error = unit - level * step;
  residue += error * error;
  return static_cast<int32_t>(level);
}

// The margins cover float32 rounding in the unit vector and in a sum of up to 65,536 squares.
FFE_SHARED float residue_bound(float sum_squares) { return sqrtf(sum_squares) * 1.01f + 1e-6f; }

// Maps an integer product to a value that the float32 score cannot exceed.
struct ScoreCeiling {
  float scale, margin;

  FFE_SHARED ScoreCeiling(Quantisation a, Quantisation b)
      // A score goes through at most 153 roundings of 2^-24, and this expression through a few more.
      : scale(a.step * b.step), margin(a.residue + b.residue + a.residue * b.residue + 2e-5f) {}

  FFE_SHARED float operator()(int32_t product) const { return static_cast<float>(product) * scale + margin; }

  // No product below this can reach the cut-off.
  FFE_SHARED int32_t lowest_passing(float cutoff) const {
    return static_cast<int32_t>(lesser(greater((cutoff - margin) / scale - 1, -2e9f), 2e9f));
  }
};

}  // namespace ffe
