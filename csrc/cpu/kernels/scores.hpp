// Passes over long lists of scores.
#pragma once

#include "core/checks.hpp"
#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

// Writes one place past the end of each output.
template <class T> int64_t split(const T* scores, const std::int8_t* labels, int64_t size, T* genuine, T* impostor) {
  constexpr int kRun = 64;
  uint8_t unusable = 0;
  for (int64_t at = 0; at < size; ++at) unusable |= !usable_score(scores[at]) | !usable_label(labels[at]);
  if (unusable) return -1;
  int64_t genuine_count = 0;
  for (int64_t first = 0; first < size; first += kRun) {
    const int64_t last = lesser(first + kRun, size);
    uint8_t mixed = last - first < kRun;
    if (!mixed) {
      for (int at = 0; at < kRun; ++at) mixed |= labels[first + at] == 1;
    }
    if (!mixed) {
      memcpy(impostor + first - genuine_count, scores + first, kRun * sizeof(T));
      continue;
    }
    for (int64_t at = first; at < last; ++at) {
      genuine[genuine_count] = impostor[at - genuine_count] = scores[at];
      genuine_count += labels[at] == 1;
    }
  }
  return genuine_count;
}

// Copies out the scores that flag(cells, count, flags) marks with an odd byte.
template <class T, class Flag>
FFE_SHARED int64_t copy_flagged(const T* scores, int64_t size, CellGrid<T> grid, T* picked, Flag flag) {
  constexpr int kBatch = 256;
  uint32_t cells[kBatch] = {};
  int64_t count = 0;
  for (int64_t first = 0; first < size; first += kBatch) {
    const int batch = static_cast<int>(lesser<int64_t>(kBatch, size - first));
    for (int i = 0; i < kBatch; i += 64 / sizeof(T)) __builtin_prefetch(scores + first + 2 * kBatch + i);
    for (int i = 0; i < batch; ++i) cells[i] = grid.cell(scores[first + i]);
    uint8_t flags[kBatch] = {};
    flag(cells, batch, flags);
    for (int start = 0; start < batch; start += 64) {
      for (uint64_t mask = odd_mask(flags + start); mask; mask &= mask - 1) {
        picked[count++] = scores[first + start + __builtin_ctzll(mask)];
      }
    }
  }
  return count;
}

template <class T> int64_t sift(const T* scores, int64_t size, CellGrid<T> grid, uint32_t* counts, T* picked) {
  return copy_flagged(scores, size, grid, picked, [=](const uint32_t* cells, int batch, uint8_t* flags) {
    _Pragma("GCC unroll 4") for (int i = 0; i < batch; ++i) flags[i] = static_cast<uint8_t>(counts[cells[i]] += 2);
  });
}

template <class T>
int64_t pick(const T* scores, int64_t size, CellGrid<T> grid, const uint32_t* ranges, int count, T* picked) {
  return copy_flagged(scores, size, grid, picked, [=](const uint32_t* cells, int batch, uint8_t* flags) {
    constexpr int kRun = 64;
    for (int start = 0; start < batch; start += kRun) {
      uint32_t inside[kRun] = {};
      for (int range = 0; range < count; ++range) {
        const uint32_t low = ranges[2 * range], length = ranges[2 * range + 1];
        for (int i = 0; i < kRun; ++i) inside[i] = cells[start + i] - low < length ? 1 : inside[i];
      }
      for (int i = 0; i < lesser(+kRun, batch - start); ++i) flags[start + i] = static_cast<uint8_t>(inside[i]);
    }
  });
}

}  // namespace ffe::FFE_ISA
