// Screening: an 8-bit product on the tensor cores lists the pairs whose score could reach a cut-off.
#pragma once

#include "core/score_matrix.hpp"
#include "core/screen.hpp"
#include "cuda/vectors.cuh"

namespace ffe {

// Blocks given to the screen start on multiples of this, counted from their slab's start.
constexpr int kTile = 256;

// Consecutive rows of one side of a score matrix, on the device and ready to be screened and rescored.
class Slab {
 public:
  enum class Side { rows, columns };

  Slab(DeviceMatrix matrix, int64_t first, Side side);

  // Bytes on the device for each row of `source`.
  static int64_t row_cost(const Matrix& source);

  struct View {
    Matrix vectors;
    int64_t first;  // in the whole matrix
    const float* inverse;
    const uint4* levels;
    const Quantisation* groups;
  };
  View view() const { return {matrix_.view(), first_, inverse_.data(), levels_.data(), groups_.data()}; }

 private:
  DeviceMatrix matrix_;
  int64_t first_;
  DeviceArray<float> inverse_;
  DeviceArray<uint4> levels_;
  DeviceArray<Quantisation> groups_;
};

// Half-open ranges, counted from the slabs' starts.
struct Region {
  int64_t row_begin, row_end, column_begin, column_end;

  FFE_SHARED int64_t rows() const { return row_end - row_begin; }
  FFE_SHARED int64_t columns() const { return column_end - column_begin; }
  FFE_SHARED int64_t cells() const { return rows() * columns(); }
};

// A list that threads append to. The count goes on past the capacity, which shows an overflow.
struct HitList {
  Hit* hits;
  Counter* count;
  int64_t capacity;

  __device__ __forceinline__ void append(Hit hit) const {
    const Counter slot = atomicAdd(count, Counter{1});
    if (slot < static_cast<Counter>(capacity)) hits[slot] = hit;
  }

  // For a whole warp, with one atomic. False if the list has overflowed.
  __device__ __forceinline__ bool append_together(bool has_one, Hit hit) const {
    const unsigned lanes = __ballot_sync(kAllLanes, has_one);
    if (lanes == 0) return true;
    const Counter reserved = lane_index() == 0 ? atomicAdd(count, Counter(__popc(lanes))) : 0;
    const Counter first = __shfl_sync(kAllLanes, reserved, 0), slot = first + lanes_before(lanes);
    if (has_one && slot < static_cast<Counter>(capacity)) hits[slot] = hit;
    return first + __popc(lanes) <= static_cast<Counter>(capacity);
  }
};

// Everything a kernel needs to decide on the pairs of a region.
struct Search {
  Slab::View rows, columns;
  PairFilter filter;
  const float* cutoffs;  // by row of the whole matrix
};

// Appends the candidates, with rows and columns counted in the whole matrices and no scores.
void screen(const Search& search, Region region, HitList candidates);

}  // namespace ffe
