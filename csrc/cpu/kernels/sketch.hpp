// Rough float32 scores of a few rows, at the speed at which the columns arrive from memory.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

// sums[row][column] get the lanes of each product, and sums[Rows] those of the columns' squares.
template <int Rows>
void sketch_sums(const float* rows, const float* const* columns, int64_t dim, Span<const char> ahead,
                 F32 (*sums)[kLanes]) {
  constexpr int kTogether = (Rows + 1) * 4 <= kWidth * 3 / 2 ? 4 : (Rows + 1) * 2 <= kWidth * 3 / 2 ? 2 : 1;
  const int64_t stride = packed_stride(dim);
  const int64_t fetch_step = ahead.size / dim;  // bytes for each kLanes values; 64 where they are float32
  const char* fetched = ahead.size ? ahead.data : reinterpret_cast<const char*>(rows);
  for (int first = 0; first < kLanes; first += kTogether) {
    F32 held[Rows + 1][kTogether] = {};
    for (int64_t at = 0; at < dim; at += kLanes) {
      FFE_UNROLL
      for (int i = 0; i < kTogether * kParts; ++i) {
        const int column = i % kTogether, part = i / kTogether;
        if (part == 0) __builtin_prefetch(fetched += fetch_step, 0, 2);
        const F32 values = load(columns[first + column] + at + part * kWidth);
        held[Rows][column] = fma(values, values, held[Rows][column]);
        FFE_UNROLL
        for (int row = 0; row < Rows; ++row) {
          held[row][column] = fma(values, load(rows + row * stride + at + part * kWidth), held[row][column]);
        }
      }
    }
    FFE_UNROLL
    for (int i = 0; i < (Rows + 1) * kTogether; ++i) {
      sums[i / kTogether][first + i % kTogether] = held[i / kTogether][i % kTogether];
    }
  }
}

inline uint32_t sketch_columns(const float* rows, int height, const float* const* columns, int64_t dim,
                               const float* floors, Span<const char> ahead, uint32_t* passing) {
  F32 sums[kMostThinRows + 1][kLanes];
  with_constant<kMostThinRows>(height, [&](auto count) { sketch_sums<count()>(rows, columns, dim, ahead, sums); });
  for (int row = 0; row < height; ++row) passing[row] = 0;
  uint32_t busy = 0;
  for (int first = 0; first < kLanes; first += kWidth) {
    const auto totals = [&](int row) { return sum_each(reinterpret_cast<const F32(&)[kWidth]>(sums[row][first])); };
    const F32 squares = totals(height);
    const uint32_t usual = at_least(squares, broadcast(1e-29f)) & at_least(broadcast(1e29f), squares);
    float lengths[kWidth];
    store(lengths, squares);
    for (float& length : lengths) length = __builtin_sqrtf(length);
    for (int row = 0; row < height; ++row) {
      const uint32_t reaching = at_least(totals(row), broadcast(floors[row]) * load(lengths));
      passing[row] |= (reaching | (usual ^ ((1u << kWidth) - 1))) << first;
      busy |= passing[row];
    }
  }
  return busy;
}

}  // namespace ffe::FFE_ISA
