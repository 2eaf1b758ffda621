// The one definition of a score. Every kernel on every device follows it, so all give the same bits.
//
// score = clamp(dot(a, b) * (inverse_length(a) * inverse_length(b))), in float32.
//
// dot: the dimensions are cut into chunks of 512, and each chunk into two halves. In a half, lane j of
// 16 starts at zero and takes dimensions j, j + 16, ... by fused multiply-add. The halves are added
// lane by lane, then lanes 8, 4, 2 and 1 apart. The chunks' totals are added in order.
//
// Sum of squares: in float64, lane j of 32 takes dimensions j, j + 32, ..., then lanes 16, 8, 4, 2
// and 1 apart are added.
#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace ffe {

constexpr int kLanes = 16;
constexpr int kHalf = 256;
constexpr int kChunk = 2 * kHalf;
constexpr int kSquareLanes = 32;

// Lengths from 1e-15 to 1e15 keep every product of two vectors inside float32's range.
FFE_SHARED bool usable_length(double sum_squares) { return sum_squares >= 1e-30 && sum_squares <= 1e30; }

FFE_SHARED float inverse_length(double sum_squares) { return static_cast<float>(1.0 / sqrt(sum_squares)); }

FFE_SHARED float cosine(float dot, float inverse_a, float inverse_b) {
  // Adding zero turns -0 into +0, so that equal scores have equal bits.
  return lesser(greater(dot * (inverse_a * inverse_b), -1.0f), 1.0f) + 0.0f;
}

// Unsigned integers in the order of the floats.
FFE_SHARED uint32_t ordered_bits(float score) {
  const uint32_t bits = bits_as<uint32_t>(score);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

FFE_SHARED float from_ordered_bits(uint32_t bits) { return bits_as<float>(bits >> 31 ? bits & 0x7fffffffu : ~bits); }

// The tie rule. A lower key ranks first: the higher score, then the lower index.
using RankKey = unsigned long long;

FFE_SHARED RankKey rank_key(float score, int32_t index) {
  return RankKey{~ordered_bits(score)} << 32 | static_cast<uint32_t>(index);
}
FFE_SHARED float key_score(RankKey key) { return from_ordered_bits(~static_cast<uint32_t>(key >> 32)); }
FFE_SHARED int32_t key_index(RankKey key) { return static_cast<int32_t>(key); }
FFE_SHARED RankKey vacant_key() { return rank_key(-kInfinity, -1); }

struct Hit {
  int32_t row, column;
  float score;
};

}  // namespace ffe
