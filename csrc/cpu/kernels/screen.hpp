// The 8-bit product. A panel is stored as [tile of columns][four dimensions][column].
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

#ifdef FFE_SCREENS

constexpr int kScreenColumns = kScreenVectors * kWidth;

// A wrapping 16-bit sum takes 128 of a chunk's dimensions: those in one half of each group of four.
// It ends up right if the true sum fits, which Cauchy-Schwarz ensures when the levels of both vectors
// there have a length of at most 181. Rounding adds at most sqrt(128) / 2 to this length.
constexpr float kLongestSummed = 175;

inline float finest_step(const float* values, float inverse, int64_t dim) {
  int32_t peak = 0;
  for (int64_t at = 0; at < dim; ++at) peak = greater(peak, bits_as<int32_t>(values[at]) & INT32_MAX);
  float longest = 0;
  for (int64_t start = 0; kWrapping && start < dim; start += kScreenChunk) {
    F32 lanes[kParts] = {};
    for (int64_t at = start; at < lesser(start + kScreenChunk, dim); at += kLanes) {
      for (int part = 0; part < kParts; ++part) {
        const F32 some = load(values + at + part * kWidth);
        lanes[part] = fma(some, some, lanes[part]);
      }
    }
    float halves[2] = {};
    FFE_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) halves[lane / 2 % 2] += lanes[lane / kWidth][lane % kWidth];
    longest = greater(longest, greater(halves[0], halves[1]));
  }
  return inverse * greater(bits_as<float>(peak) / kLargest, __builtin_sqrtf(longest) / kLongestSummed);
}

// Calls keep(start, levels, count) for each chunk.
template <class Keep>
FFE_SHARED float quantise(const float* values, float inverse, float step, int64_t dim, int offset, Keep keep) {
  const float per_step = 1 / step;
  F32 residues = {};
  for (int64_t start = 0; start < dim; start += kScreenChunk) {
    const int count = static_cast<int>(lesser<int64_t>(kScreenChunk, round_up(dim, kLanes) - start));
    uint8_t levels[kScreenChunk];
    float squares[kScreenChunk];
    for (int i = 0; i < count; ++i) {
      squares[i] = 0;
      levels[i] = static_cast<uint8_t>(nearest_level(values[start + i] * inverse, step, per_step, squares[i]) + offset);
    }
    for (int i = 0; i < count; i += kWidth) residues += load(squares + i);
    keep(start, levels, count);
  }
  float residue = 0;
  for (int lane = 0; lane < kWidth; ++lane) residue += residues[lane];
  return residue_bound(residue);
}

// Each chunk's starting value takes back what the offset of the columns' levels adds.
inline float quantise_row(const float* values, float inverse, float step, int64_t dim, int32_t* record) {
  return quantise(values, inverse, step, dim, 0, [&](int64_t start, const uint8_t* levels, int count) {
    memcpy(record + start / 4, levels, count);
    int32_t low = 0, high = 0;
    for (int i = 0; i < count; i += 4) {
      const int32_t word = load_unaligned<int32_t>(levels + i);
      low += (word << 24 >> 24) + (word << 16 >> 24);
      high += (word << 8 >> 24) + (word >> 24);
    }
    low *= -kLevelOffset, high *= -kLevelOffset;
    record[round_up(dim, kLanes) / 4 + start / kScreenChunk] = kWrapping ? (low & 0xffff) | high << 16 : low + high;
  });
}

inline float quantise_column(const float* values, float inverse, float step, int64_t dim, int column, int32_t* panel) {
  int32_t* const out =
      panel + column / kScreenColumns * (round_up(dim, kLanes) / 4) * kScreenColumns + column % kScreenColumns;
  return quantise(values, inverse, step, dim, kLevelOffset, [&](int64_t start, const uint8_t* levels, int count) {
    for (int i = 0; i < count / 4; ++i) out[(start / 4 + i) * kScreenColumns] = load_unaligned<int32_t>(levels + 4 * i);
  });
}

template <int Rows, bool Fetches>
int screen_rows(const int32_t* records, const int32_t* panel, int width, int64_t dim, const int32_t* floors,
                Span<const char> ahead, Candidate* candidates) {
  const int64_t words = round_up(dim, kLanes) / 4, stride = record_words(dim);
  constexpr int kLines = ceil_div(4 * kScreenColumns, 64);
  const int64_t fetch_step = ceil_div(ahead.size, words * kLines * (kPanelColumns / kScreenColumns));
  const char* fetched = ahead.data;
  int found = 0;
  for (int first = 0; first < width; first += kScreenColumns, panel += words * kScreenColumns) {
    I32 totals[Rows][kScreenVectors] = {};
    for (int64_t start = 0; start < words; start += kScreenChunk / 4) {
      I32 sums[Rows][kScreenVectors];
      FFE_UNROLL
      for (int i = 0; i < Rows * kScreenVectors; ++i) {
        sums[i / kScreenVectors][i % kScreenVectors] =
            I32{} + records[i / kScreenVectors * stride + words + start / (kScreenChunk / 4)];
      }
      for (int64_t at = start, end = lesser(start + kScreenChunk / 4, words); at < end; ++at) {
        for (int line = 0; Fetches && line < kLines; ++line) __builtin_prefetch(fetched += fetch_step, 0, 2);
        I32 columns[kScreenVectors];
        FFE_UNROLL
        for (int i = 0; i < kScreenVectors; ++i)
          columns[i] = load_unaligned<I32>(panel + at * kScreenColumns + i * kWidth);
        FFE_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const I32 four = I32{} + records[row * stride + at];
          FFE_UNROLL
          for (int i = 0; i < kScreenVectors; ++i) sums[row][i] = dot_bytes(sums[row][i], columns[i], four);
        }
      }
      FFE_UNROLL
      for (int i = 0; i < Rows * kScreenVectors; ++i) {
        I32& total = totals[i / kScreenVectors][i % kScreenVectors];
        total = widen(sums[i / kScreenVectors][i % kScreenVectors]) + (start > 0 ? total : I32{});
      }
    }
    const uint64_t real = ~uint64_t{0} >> (64 - lesser(+kScreenColumns, width - first));
    for (int row = 0; row < Rows; ++row) {
      uint64_t passing = 0;
      FFE_UNROLL
      for (int i = 0; i < kScreenVectors; ++i)
        passing |= uint64_t{at_least(totals[row][i], I32{} + floors[row])} << i * kWidth;
      for (passing &= real; passing; passing &= passing - 1) {
        candidates[found++] = {static_cast<uint8_t>(row), static_cast<uint8_t>(first + __builtin_ctzll(passing))};
      }
    }
  }
  return found;
}

inline int screen_strip(const int32_t* records, int height, const int32_t* panel, int width, int64_t dim,
                        const int32_t* floors, Span<const char> ahead, Candidate* candidates) {
  return with_constant<kStripRows>(height, [&](auto rows) {
    const auto screen = ahead.size ? screen_rows<rows(), true> : screen_rows<rows(), false>;
    return screen(records, panel, width, dim, floors, ahead, candidates);
  });
}

constexpr ScreenKernels kScreenKernels{finest_step, quantise_row, quantise_column, screen_strip};

#else

constexpr ScreenKernels kScreenKernels{};

#endif

}  // namespace ffe::FFE_ISA
