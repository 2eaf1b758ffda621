// Squared distances between listed pairs of fused unit vectors, in float64 with NumPy's order of sums.
// The fold rules compare them with fixed thresholds, so they keep the rounding of the scripts that they come from.
#pragma once

#include <vector>

#include "core/run.hpp"
#include "core/views.hpp"

namespace ffe {

enum class Fusion {
  sum,         // of the views, scaled to unit length
  join,        // the views side by side, scaled to unit length
  join_units,  // each view scaled to unit length, side by side
};

// `rows` has two for each pair, and `lengths` takes the mean length of each one's views.
// A pair with a vector that is zero or not finite gets NaN.
void fused_distances(Run& run, const std::vector<Matrix>& views, Fusion fusion, Span<const int64_t> rows,
                     Span<double> distances, Span<double> lengths);

// The scores of cpu/euclidean.hpp.
void euclidean_scores(Run& run, const Matrix& vectors, PairList<int64_t> pairs, Span<float> scores);

}  // namespace ffe
