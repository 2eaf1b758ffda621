// Rows of a Matrix as the float32 that the kernels take.
#pragma once

#include <algorithm>

#include "core/buffer.hpp"
#include "core/checks.hpp"
#include "core/run.hpp"
#include "cpu/kernels.hpp"

namespace ffe {

// Converts a row and fills its last 16 lanes with zeros.
inline void pack_row(const Kernels& simd, const Matrix& matrix, int64_t row, float* out) {
  simd.convert(matrix.row(row), matrix.dtype, matrix.dim, out);
  std::fill(out + matrix.dim, out + round_up(matrix.dim, kLanes), 0.0f);
}

// The row in place if it is float32 already, or else packed into `spare`.
inline const float* float_row(const Kernels& simd, const Matrix& matrix, int64_t row, float* spare) {
  if (matrix.dtype == Dtype::float32 && matrix.dim % kLanes == 0 && is_aligned<float>(matrix.row(row))) {
    return reinterpret_cast<const float*>(matrix.row(row));
  }
  pack_row(simd, matrix, row, spare);
  return spare;
}

inline float checked_inverse(const Kernels& simd, const float* values, int64_t dim, const char* name, int64_t row) {
  const double sum_squares = simd.sum_squares(values, dim);
  if (!usable_length(sum_squares)) refuse_vector(name, row, sum_squares);
  return inverse_length(sum_squares);
}

// Calls keep(row, inverse length) for each row that `wanted` picks.
template <class Wanted, class Keep> void measure_rows(Run& run, const Matrix& matrix, Wanted wanted, Keep keep) {
  const Kernels& simd = kernels();
  parallel_ranges(run, matrix.rows, ceil_div(1 << 19, matrix.dim), [&](int64_t first, int64_t last, int) {
    const Buffer<float> spare(packed_stride(matrix.dim));
    for (int64_t row = first; row < last; ++row) {
      if (!wanted(row)) continue;
      keep(row, checked_inverse(simd, float_row(simd, matrix, row, spare.data()), matrix.dim, matrix.name, row));
    }
  });
}

}  // namespace ffe
