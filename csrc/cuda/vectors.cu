#include "core/buffer.hpp"
#include "core/file.hpp"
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

void DeviceMatrix::allocate_rows(int64_t rows) {
  copy_ = DeviceArray<char>(rows * view_.row_bytes());
  view_.data = copy_.data();
  view_.rows = rows;
  view_.stride = view_.row_bytes();
  view_.on_device = true;
}

DeviceMatrix::DeviceMatrix(const Matrix& source) : view_(source) {
  if (source.on_device) return;
  allocate_rows(source.rows);
  if (source.stride == view_.stride) {
    copy(copy_.data(), source.data, copy_.size());
    return;
  }
  const int64_t batch = std::min(source.rows, ceil_div(1 << 22, view_.stride));
  const Buffer<char> packed(batch * view_.stride);
  for (int64_t first = 0; first < source.rows; first += batch) {
    const int64_t count = std::min(batch, source.rows - first);
    for (int64_t row = 0; row < count; ++row)
      memcpy(&packed[row * view_.stride], source.row(first + row), view_.stride);
    copy(copy_.data() + first * view_.stride, packed.data(), count * view_.stride);
  }
}

DeviceMatrix::DeviceMatrix(Run& run, const Matrix& source, Span<const int32_t> rows) : view_(source) {
  allocate_rows(rows.size);
  const Buffer<char> packed(copy_.size());
  Run quiet{.threads = run.threads, .on_tick = nullptr};
  parallel_ranges(quiet, rows.size, 1024, [&](int64_t first, int64_t last, int) {
    gather_rows(source, rows.slice(first, last - first), &packed[first * view_.stride]);
  });
  copy(copy_.data(), packed.data(), copy_.size());
}

void inverse_lengths(const Matrix& matrix, const int32_t* used, float* inverse, const LengthFault& fault) {
  launch(inverse_lengths_kernel, matrix.rows * kWarp, matrix, used, inverse, fault.recorder());
}

}  // namespace ffe
