// Euclidean scores: the distance between two float32 vectors, negated so that higher means more alike.
//
// It is summed from the differences in float64, so vectors that are nearly equal lose no digits. A search
// finds its candidates by their cosines, and measures only those.
#pragma once

#include <algorithm>

#include "cpu/kernels.hpp"

namespace ffe {

// Both vectors are padded with zeros to whole lanes.
inline float euclidean_score(const Kernels& simd, const float* a, const float* b, int64_t dim) {
  return 0.0f - static_cast<float>(std::sqrt(simd.squared_distance(a, b, round_up(dim, kLanes))));
}

// A computed cosine below this means that a vector of this length, and any with a length from `shortest`
// to `longest`, score below the cut-off. It is the law of cosines, with margins for every rounding.
inline float least_cosine(double length, double shortest, double longest, float cutoff) {
  constexpr double kSlack = 4e-6, kCosineError = 2e-5;
  // The slack on the cut-off also covers the lengths' rounding: where that matters, the cut-off is as large.
  const double excess = length * length - (1 + kSlack) * cutoff * cutoff;
  const double other = std::clamp(std::sqrt(std::max(excess, 0.0)), shortest, longest);
  const double cosine = (excess + other * other) / (2 * length * other);
  return static_cast<float>(std::clamp(cosine - kCosineError, -2.0, 2.0));
}

}  // namespace ffe
