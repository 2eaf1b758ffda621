// Passes over long lists of scores.
#pragma once

#include "core/checks.hpp"
#include "cpu/kernels.hpp"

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

// Writes one place past the end of `picked`.
template <class T> int64_t sift(const T* scores, int64_t size, CellGrid<T> grid, uint32_t* cells, T* picked) {
  constexpr int kBatch = 512;
  int32_t places[kBatch];
  int64_t count = 0;
  for (int64_t first = 0; first < size; first += kBatch) {
    const int batch = static_cast<int>(lesser<int64_t>(kBatch, size - first));
    for (int i = 0; i < batch; ++i) places[i] = grid.cell(scores[first + i]);
    // The flags are set aside first: a store whose address waits on a cell would stall the next cells.
    uint8_t flags[kBatch];
    for (int i = 0; i < batch; ++i) flags[i] = static_cast<uint8_t>(cells[places[i]] += 2);
    for (int i = 0; i < batch; ++i) {
      picked[count] = scores[first + i];
      count += flags[i] & 1;
    }
  }
  return count;
}

}  // namespace ffe::FFE_ISA
