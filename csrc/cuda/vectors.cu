#include "cuda/vectors.cuh"

namespace ffe {
namespace {

__global__ void inverse_lengths_kernel(Matrix matrix, const int32_t* used, float* inverse,
                                       LengthFault::Recorder fault) {
  const int64_t row = warp_index();
  if (row >= matrix.rows || (used && !used[row])) return;
  const double sum_squares = warp_sum_squares(matrix, row);
  fault.inspect(row, sum_squares);
  if (lane_index() == 0) inverse[row] = inverse_length(sum_squares);
}

}  // namespace

DeviceMatrix::DeviceMatrix(const Run& run, const Matrix& source, Span<const int32_t> rows) : view_(source) {
  if (source.on_device) return;
  view_.rows = rows.data ? rows.size : source.rows;
  view_.stride = view_.row_bytes();
  view_.on_device = true;
  copy_ = DeviceArray<char>(view_.rows * view_.stride);
  view_.data = copy_.data();
  if (copy_.size() > 0) upload_ = start_upload(run, source, rows.data, view_.rows, copy_.data());
}

const Matrix& DeviceMatrix::view() const {
  if (upload_.valid()) upload_.get();
  return view_;
}

void inverse_lengths(const Matrix& matrix, const int32_t* used, float* inverse, const LengthFault& fault) {
  launch(inverse_lengths_kernel, matrix.rows * kWarp, matrix, used, inverse, fault.recorder());
}

}  // namespace ffe
