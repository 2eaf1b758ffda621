// How a warp reads a vector. Lanes 0 to 15 take the first half of a chunk and the others the second,
// so that warp_sum adds in the order of core/score.hpp.
#pragma once

#include "core/checks.hpp"
#include "cuda/runtime.cuh"
#include "cuda/uploads.hpp"

namespace ffe {

constexpr int kSteps = kHalf / kLanes;

__device__ __forceinline__ float component(const Matrix& matrix, int64_t row, int64_t index) {
  if (index >= matrix.dim) return 0;
  const char* values = matrix.row(row);
  switch (matrix.dtype) {
    case Dtype::float32: return reinterpret_cast<const float*>(values)[index];
    case Dtype::float16: return from_float16(reinterpret_cast<const std::uint16_t*>(values)[index]);
    case Dtype::bfloat16: return from_bfloat16(reinterpret_cast<const std::uint16_t*>(values)[index]);
    default: return static_cast<float>(reinterpret_cast<const double*>(values)[index]);
  }
}

// values[i] = component(first + i * apart). The type is chosen once, so that the loads go out together.
template <int Count>
__device__ __forceinline__ void load_components(const Matrix& matrix, int64_t row, int first, int apart,
                                                float (&values)[Count]) {
  const auto load = [&]<class Stored>(Stored, auto convert) {
    const Stored* source = reinterpret_cast<const Stored*>(matrix.row(row));
    const int dim = static_cast<int>(matrix.dim);
    Stored stored[Count];
    FFE_UNROLL
    for (int i = 0; i < Count; ++i) stored[i] = first + i * apart < dim ? source[first + i * apart] : Stored{};
    FFE_UNROLL
    for (int i = 0; i < Count; ++i) values[i] = convert(stored[i]);
  };
  switch (matrix.dtype) {
    case Dtype::float32: return load(float{}, [](float value) { return value; });
    case Dtype::float16: return load(std::uint16_t{}, [](std::uint16_t bits) { return from_float16(bits); });
    case Dtype::bfloat16: return load(std::uint16_t{}, [](std::uint16_t bits) { return from_bfloat16(bits); });
    default: return load(double{}, [](double value) { return static_cast<float>(value); });
  }
}

__device__ __forceinline__ void load_chunk(const Matrix& matrix, int64_t row, int chunk_start,
                                           float (&values)[kSteps]) {
  load_components(matrix, row, chunk_start + lane_index() / kLanes * kHalf + lane_index() % kLanes, kLanes, values);
}

__device__ __forceinline__ float lane_dot(const float (&a)[kSteps], const float (&b)[kSteps]) {
  float sum = 0;
  FFE_UNROLL
  for (int step = 0; step < kSteps; ++step) sum = fmaf(a[step], b[step], sum);
  return sum;
}

__device__ __forceinline__ float warp_dot(const Matrix& a, int64_t row_a, const Matrix& b, int64_t row_b) {
  float dot = 0;
  for (int start = 0; start < a.dim; start += kChunk) {
    float values_a[kSteps], values_b[kSteps];
    load_chunk(a, row_a, start, values_a);
    load_chunk(b, row_b, start, values_b);
    dot += warp_sum(lane_dot(values_a, values_b));
  }
  return dot;
}

// Of the row, or of its float32 sum with the same row of `added`.
__device__ __forceinline__ double warp_sum_squares(const Matrix& matrix, int64_t row, const Matrix* added = nullptr) {
  static_assert(kSquareLanes == kWarp);
  double sum = 0;
  for (int start = lane_index(); start < matrix.dim; start += kWarp * kSteps) {
    float values[kSteps], others[kSteps] = {};
    load_components(matrix, row, start, kWarp, values);
    if (added) load_components(*added, row, start, kWarp, others);
    FFE_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      const double value = values[step] + others[step];
      sum += value * value;
    }
  }
  return warp_sum(sum);
}

// The lowest row with an unusable length that any kernel has noted.
class LengthFault {
 public:
  struct Recorder {
    Counter* lowest;

    __device__ __forceinline__ void inspect(int64_t row, double sum_squares) const {
      if (lane_index() != 0 || usable_length(sum_squares)) return;
      atomicMin(lowest, static_cast<Counter>(row) << 32 | bits_as<uint32_t>(summary(sum_squares)));
    }

    // Fits beside the row in one word, and keeps what the message tells apart.
    static __device__ __forceinline__ float summary(double sum_squares) {
      return sum_squares == 0 ? 0.0f : usable_score(sum_squares) ? 1.0f : kInfinity;
    }
  };

  LengthFault() : lowest_(1, 0xff) {}

  Recorder recorder() const { return {lowest_.data()}; }

  // -1 if all is well.
  int64_t row() const {
    const Counter fault = download(lowest_.data());
    return fault == kNoFault ? -1 : static_cast<int64_t>(fault >> 32);
  }

  void raise(const std::string& name, int64_t first_row = 0) const {
    const int64_t found = row();
    if (found < 0) return;
    refuse_vector(name, first_row + found, bits_as<float>(static_cast<uint32_t>(download(lowest_.data()))));
  }

 private:
  DeviceArray<Counter> lowest_;
};

// A matrix on the device: the caller's own, or an upload that goes on in the background.
class DeviceMatrix {
 public:
  // Of a host or file matrix, only the listed rows are uploaded, if there is a list.
  DeviceMatrix(const Run& run, const Matrix& source, Span<const int32_t> rows = {});

  // Waits for the upload.
  const Matrix& view() const;

 private:
  Matrix view_;
  DeviceArray<char> copy_;
  std::shared_future<void> upload_;  // last, so that it ends before its target is freed
};

// Writes inverse[row] for every row, or only for those where `used` is not zero.
void inverse_lengths(const Matrix& matrix, const int32_t* used, float* inverse, const LengthFault& fault);

}  // namespace ffe
