// Dot products in the order of core/score.hpp: of single pairs and of tiles.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

using Lanes = F32[kParts];

FFE_SHARED void keep_half(float* lanes, const Lanes& sums, bool second) {
  FFE_UNROLL
  for (int part = 0; part < kParts; ++part) {
    store(lanes + part * kWidth, second ? load(lanes + part * kWidth) + sums[part] : sums[part]);
  }
}

// Adds up the 16 lanes of each of `count` pairs. Works on whole registers of pairs.
FFE_SHARED void sum_lanes(const float* lanes, int count, bool accumulate, float* dots) {
  for (int first = 0; first < count; first += kWidth) {
    F32 pairs[kWidth];
    FFE_UNROLL
    for (int pair = 0; pair < kWidth; ++pair) {
      Lanes parts;
      FFE_UNROLL
      for (int part = 0; part < kParts; ++part) parts[part] = load(lanes + (first + pair) * kLanes + part * kWidth);
      for (int apart = kParts / 2; apart > 0; apart /= 2) {
        for (int part = 0; part < apart; ++part) parts[part] += parts[part + apart];
      }
      pairs[pair] = parts[0];
    }
    store(dots + first, accumulate ? load(dots + first) + sum_each(pairs) : sum_each(pairs));
  }
}

// Calls half(begin, end, is_second) for the halves of each chunk, then chunk_done(is_later_chunk).
template <class Half, class Done> FFE_SHARED void for_each_half(int64_t dim, Half half, Done chunk_done) {
  for (int64_t start = 0; start < dim; start += kChunk) {
    half(start, lesser(start + kHalf, dim), false);
    if (start + kHalf < dim) half(start + kHalf, lesser(start + kChunk, dim), true);
    chunk_done(start > 0);
  }
}

// Up to 16 pairs of vectors whose length is a multiple of 16.
inline void pair_dots(const float* const* a, const float* const* b, int count, int64_t dim, float* dots) {
  alignas(64) float lanes[kLanes * kLanes] = {};
  const auto half = [&](int64_t begin, int64_t end, bool second) {
    // Four pairs at a time keep more cache misses in flight than one.
    for (int first = 0; first < count; first += kListGroup) {
      Lanes sums[kListGroup] = {};
      for (int64_t at = begin; at < end; at += kLanes) {
        FFE_UNROLL
        for (int i = 0; i < kListGroup * kParts; ++i) {
          const int pair = lesser(first + i / kParts, count - 1), part = i % kParts;
          F32& sum = sums[i / kParts][part];
          sum = fma(load(a[pair] + at + part * kWidth), load(b[pair] + at + part * kWidth), sum);
        }
      }
      FFE_UNROLL
      for (int i = 0; i < kListGroup; ++i) keep_half(lanes + (first + i) * kLanes, sums[i], second);
    }
  };
  for_each_half(dim, half, [&](bool later) { sum_lanes(lanes, count, later, dots); });
}

FFE_SHARED void tile_half(const float* rows, const float* columns, int64_t stride, int64_t begin, int64_t end,
                          bool second, float* lanes) {
  Lanes sums[kTileRows][kTileColumns] = {};
  for (int64_t at = begin; at < end; at += kLanes) {
    FFE_UNROLL
    for (int part = 0; part < kParts; ++part) {
      F32 held[kTileColumns];
      FFE_UNROLL
      for (int column = 0; column < kTileColumns; ++column)
        held[column] = load(columns + column * stride + at + part * kWidth);
      FFE_UNROLL
      for (int row = 0; row < kTileRows; ++row) {
        const F32 values = load(rows + row * stride + at + part * kWidth);
        FFE_UNROLL
        for (int column = 0; column < kTileColumns; ++column) {
          sums[row][column][part] = fma(values, held[column], sums[row][column][part]);
        }
      }
    }
  }
  FFE_UNROLL
  for (int i = 0; i < kTileRows * kTileColumns; ++i) {
    const int row = i / kTileColumns, column = i % kTileColumns;
    keep_half(lanes + (row * kLanes + column) * kLanes, sums[row][column], second);
  }
}

// Sixteen columns at a time; the panel is padded to that.
inline void strip_dots(const float* rows, const float* columns, int count, int64_t dim, Span<const char> ahead,
                       float* dots) {
  const int64_t stride = packed_stride(dim);
  const int64_t halves =
      ceil_div(count, kLanes) * ceil_div(dim, kHalf) * (kLanes / kTileColumns) * (kStripRows / kTileRows);
  const int64_t share = ceil_div(ahead.size, halves);
  int64_t fetched = 0;
  alignas(64) float lanes[kStripRows * kLanes * kLanes];
  for (int first = 0; first < count; first += kLanes) {
    for (int64_t start = 0; start < dim; start += kChunk) {
      for (int column = 0; column < kLanes; column += kTileColumns) {
        for (int row = 0; row < kStripRows; row += kTileRows) {
          const auto half = [&](int64_t begin, int64_t end, bool second) __attribute__((always_inline)) {
            for (const int64_t stop = lesser(fetched + share, ahead.size); fetched < stop; fetched += 64)
              __builtin_prefetch(ahead.data + fetched, 0, 2);
            tile_half(rows + row * stride + start, columns + (first + column) * stride + start, stride, begin, end,
                      second, lanes + (row * kLanes + column) * kLanes);
          };
          for_each_half(lesser<int64_t>(dim - start, kChunk), half, [](bool) {});
        }
      }
      for (int row = 0; row < kStripRows; ++row) {
        sum_lanes(lanes + row * kLanes * kLanes, kLanes, start > 0, dots + row * kPanelColumns + first);
      }
    }
  }
}

inline int select(const float* dots, float inverse, const float* inverses, int count, float cutoff, int* places) {
  // Clamping can only lift a score to -1, so a cut-off above that holds for the unclamped value.
  const F32 floor = broadcast(cutoff > -1 ? cutoff : -kInfinity);
  int found = 0;
  for (int first = 0; first < count; first += kWidth) {
    const F32 scores = load(dots + first) * (broadcast(inverse) * load(inverses + first));
    for (uint32_t passing = at_least(scores, floor); passing; passing &= passing - 1) {
      const int place = first + __builtin_ctz(passing);
      if (place < count) places[found++] = place;
    }
  }
  return found;
}

}  // namespace ffe::FFE_ISA
