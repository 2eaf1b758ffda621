// The Poisson bootstrap. A unit's weight in a draw depends only on its id and the draw's number, so results
// on the same data meet the same draws, on any machine and in any version.
#pragma once

#include "core/run.hpp"
#include "cpu/kernels.hpp"

namespace ffe {

// Trial i involves the units with the ids first[i] and second[i], and adds amounts[i] to the bin bins[i].
// Neighbours with the same bin and amount are far quicker to add.
struct Tally {
  Span<const int64_t> first, second;
  Span<const int32_t> bins;
  Span<const float> amounts;
  int64_t bin_count;
};

// `sums` is draws x bins. A trial weighs w for one unit and w * v for two. With `interaction` it weighs
// 1 and 1 + (w - 1) * (v - 1) instead, which varies only with what is particular to each pair of units.
void resampled_sums(Run& run, const Tally& tally, bool interaction, int64_t first_draw, Span<double> sums);

}  // namespace ffe
