#include "cpu/resampling.hpp"

#include <array>

#include "core/errors.hpp"

namespace ffe {

void resampled_sums(Run& run, const Tally& tally, bool interaction, int64_t first_draw, Span<double> sums) {
  for (const int32_t bin : tally.bins) require(bin >= 0 && bin < tally.bin_count, "a trial's bin is out of range");
  const Kernels& simd = kernels();
  const int64_t draws = sums.size / tally.bin_count;
  parallel_ranges(run, draws, kDrawsTogether, [&](int64_t begin, int64_t end, int) {
    std::vector<std::array<double, kDrawsTogether>> totals(tally.bin_count);
    for (int64_t at = 0, next; at < tally.bins.size; at = next) {
      const int64_t limit = std::min(at + kMostSummedTrials, tally.bins.size);
      next = at + 1;
      while (next < limit && tally.bins[next] == tally.bins[at] && tally.amounts[next] == tally.amounts[at]) ++next;
      std::int16_t weights[kDrawsTogether];
      simd.sum_weights(&tally.first[at], &tally.second[at], static_cast<int>(next - at), interaction,
                       first_draw + begin, weights);
      const double amount = tally.amounts[at];
      auto& total = totals[tally.bins[at]];
      for (int draw = 0; draw < kDrawsTogether; ++draw) total[draw] += amount * weights[draw];
    }
    for (int64_t bin = 0; bin < tally.bin_count; ++bin) {
      for (int64_t draw = begin; draw < end; ++draw) sums[draw * tally.bin_count + bin] = totals[bin][draw - begin];
    }
  });
}

}  // namespace ffe
