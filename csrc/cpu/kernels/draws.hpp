// The draws of cpu/resampling.hpp, a register of them at a time.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

constexpr int kDrawBytes = kWidth < 4 ? 16 : 4 * kWidth;
constexpr int kRegisterDraws = kDrawBytes / 2;
using Words = uint64_t __attribute__((vector_size(kDrawBytes)));
using Weights = std::int16_t __attribute__((vector_size(kDrawBytes)));

// SplitMix64's output function.
template <class Bits> FFE_SHARED Bits mixed(Bits bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Each word gives four draws.
FFE_SHARED Weights draw_weights(uint64_t mixed_unit, Words steps) {
  // 2^15 times the cumulative Poisson distribution of mean 1.
  constexpr std::int16_t kLeast[] = {12055, 24109, 30137, 32146, 32648, 32749, 32765};
  const auto uniform = bits_as<Weights>(mixed(steps + mixed_unit) & 0x7fff7fff7fff7fff);
  Weights weights{};
  FFE_UNROLL
  for (const std::int16_t least : kLeast) weights -= uniform > static_cast<std::int16_t>(least - 1);
  return weights;
}

inline void sum_weights(const int64_t* first, const int64_t* second, int count, bool interaction, int64_t first_draw,
                        std::int16_t* sums) {
  constexpr int kRegisters = kDrawsTogether / kRegisterDraws;
  Words steps[kRegisters];
  for (int word = 0; word < kDrawsTogether / 4; ++word) {
    steps[word / (kRegisterDraws / 4)][word % (kRegisterDraws / 4)] = (first_draw / 4 + word + 1) * 0x9e3779b97f4a7c15;
  }
  const std::int16_t centre = interaction;
  Weights totals[kRegisters] = {};
  for (int at = 0; at < count; ++at) {
    const bool is_alone = first[at] == second[at];
    if (is_alone && interaction) continue;
    const uint64_t one = mixed<uint64_t>(first[at]), other = mixed<uint64_t>(second[at]);
    FFE_UNROLL
    for (int part = 0; part < kRegisters; ++part) {
      const Weights weights = draw_weights(one, steps[part]);
      totals[part] += is_alone ? weights : (weights - centre) * (draw_weights(other, steps[part]) - centre);
    }
  }
  for (Weights& total : totals) total += static_cast<std::int16_t>(centre * count);
  memcpy(sums, totals, sizeof totals);
}

}  // namespace ffe::FFE_ISA
