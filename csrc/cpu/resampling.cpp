#include "cpu/resampling.hpp"

#include <array>

#include "core/errors.hpp"

namespace ffe {
namespace {

using Weights = std::array<uint8_t, kDrawsTogether>;

// SplitMix64's output function.
uint64_t mixed(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

Weights draw_weights(int64_t unit, int64_t block) {
  // 2^15 times the cumulative Poisson distribution of mean 1.
  constexpr std::int16_t kSteps[] = {12055, 24109, 30137, 32146, 32648, 32749, 32765};
  constexpr int kWords = kDrawsTogether / 4;
  uint64_t words[kWords];
  for (int word = 0; word < kWords; ++word) {
    words[word] = mixed(mixed(unit) + (block * kWords + word + 1) * uint64_t{0x9e3779b97f4a7c15}) & 0x7fff7fff7fff7fff;
  }
  const auto uniform = bits_as<std::array<std::int16_t, kDrawsTogether>>(std::to_array(words));
  Weights weights{};
  for (const std::int16_t step : kSteps) {
    for (int draw = 0; draw < kDrawsTogether; ++draw) weights[draw] += uniform[draw] >= step;
  }
  return weights;
}

}  // namespace

void resampled_sums(Run& run, const Tally& tally, bool interaction, int64_t first_draw, Span<double> sums) {
  for (int64_t at = 0; at < tally.bins.size; ++at) {
    const auto within = [](int64_t place, int64_t size) { return place >= 0 && place < size; };
    require(within(tally.bins[at], tally.bin_count) && within(tally.first[at], tally.units.size) &&
                within(tally.second[at], tally.units.size),
            "a trial's bin or unit is out of range");
  }
  const int64_t draws = sums.size / tally.bin_count;
  parallel_for(run, ceil_div(draws, kDrawsTogether), [&](int64_t block, int) {
    std::vector<Weights> weights(tally.units.size);
    for (int64_t at = 0; at < tally.units.size; ++at) {
      weights[at] = draw_weights(tally.units[at], first_draw / kDrawsTogether + block);
    }
    std::vector<std::array<double, kDrawsTogether>> totals(tally.bin_count);
    const std::int16_t centre = interaction;
    for (int64_t at = 0; at < tally.bins.size; ++at) {
      Weights alone;
      alone.fill(1);
      const Weights w = weights[tally.first[at]];
      const Weights v = tally.first[at] == tally.second[at] ? alone : weights[tally.second[at]];
      const double amount = tally.amounts[at];
      auto& total = totals[tally.bins[at]];
      for (int draw = 0; draw < kDrawsTogether; ++draw) {
        total[draw] += amount * static_cast<std::int16_t>(centre + (w[draw] - centre) * (v[draw] - centre));
      }
    }
    for (int64_t draw = block * kDrawsTogether; draw < std::min(draws, (block + 1) * kDrawsTogether); ++draw) {
      for (int64_t bin = 0; bin < tally.bin_count; ++bin) {
        sums[draw * tally.bin_count + bin] = totals[bin][draw % kDrawsTogether];
      }
    }
  });
}

}  // namespace ffe
