// Loops over one vector.
#pragma once

#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

template <class Stored, class Convert>
FFE_SHARED void convert_each(const char* __restrict values, int64_t dim, float* __restrict out, Convert to_float) {
  for (int64_t at = 0; at < dim; ++at) out[at] = to_float(load_unaligned<Stored>(values + at * sizeof(Stored)));
}

inline void convert(const char* values, Dtype dtype, int64_t dim, float* out) {
  switch (dtype) {
    case Dtype::float32: return convert_each<float>(values, dim, out, [](float value) { return value; });
    case Dtype::float64: return convert_each<double>(values, dim, out, [](double value) { return float(value); });
    case Dtype::float16:
      return convert_each<std::uint16_t>(values, dim, out, [](auto bits) { return from_float16(bits); });
    default: return convert_each<std::uint16_t>(values, dim, out, [](auto bits) { return from_bfloat16(bits); });
  }
}

// The product of two floats is exact in float64, so fusing it changes nothing but the speed.
FFE_SHARED double add_product(double sum, double a, double b) {
  return kWidth > 1 ? __builtin_fma(a, b, sum) : sum + a * b;
}

inline double sum_squares(const float* values, int64_t dim) {
  double lanes[kSquareLanes] = {};
  int64_t at = 0;
  for (; at + kSquareLanes <= dim; at += kSquareLanes) {
    for (int lane = 0; lane < kSquareLanes; ++lane)
      lanes[lane] = add_product(lanes[lane], values[at + lane], values[at + lane]);
  }
  for (int lane = 0; at + lane < dim; ++lane) lanes[lane] += double{values[at + lane]} * values[at + lane];
  FFE_UNROLL
  for (int level = 1; level <= 5; ++level) {
    for (int lane = 0; lane < kSquareLanes >> level; ++lane) lanes[lane] += lanes[lane + (kSquareLanes >> level)];
  }
  return lanes[0];
}

inline double squared_distance(const float* a, const float* b, int64_t dim) {
  double lanes[kLanes] = {};
  for (int64_t at = 0; at < dim; at += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const double difference = double{a[at + lane]} - b[at + lane];
      lanes[lane] += difference * difference;
    }
  }
  FFE_UNROLL
  for (int level = 1; level <= 4; ++level) {
    for (int lane = 0; lane < kLanes >> level; ++lane) lanes[lane] += lanes[lane + (kLanes >> level)];
  }
  return lanes[0];
}

inline bool plainly_usable(const float* values, int64_t dim) {
  int32_t peak = 0;
  for (int64_t at = 0; at < dim; ++at) peak = greater(peak, bits_as<int32_t>(values[at]) & INT32_MAX);
  return peak >= bits_as<int32_t>(1e-12f) && peak <= bits_as<int32_t>(1e12f);
}

inline void add(const float* __restrict a, const float* __restrict b, int64_t dim, float* __restrict out) {
  for (int64_t at = 0; at < dim; ++at) out[at] = a[at] + b[at];
}

inline void accumulate(const float* __restrict values, float weight, int64_t dim, double* __restrict sums) {
  for (int64_t at = 0; at < dim; ++at) sums[at] = add_product(sums[at], weight, values[at]);
}

inline void widen_floats(const float* __restrict values, int64_t dim, double* __restrict out) {
  for (int64_t at = 0; at < dim; ++at) out[at] = values[at];
}

inline double pairwise_squares(const double* values, int64_t dim) {
  if (dim > 128) {
    const int64_t half = dim / 2 - dim / 2 % 8;
    return pairwise_squares(values, half) + pairwise_squares(values + half, dim - half);
  }
  constexpr int kEach = kWidthOf<double>;
  F64 sums[8 / kEach] = {};
  int64_t at = 0;
  for (; at + 8 <= dim; at += 8) {
    FFE_UNROLL
    for (int part = 0; part < 8 / kEach; ++part) {
      const F64 some = load_unaligned<F64>(values + at + part * kEach);
      sums[part] += some * some;
    }
  }
  double lanes[8];
  memcpy(lanes, sums, sizeof lanes);
  double sum = ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]));
  for (; at < dim; ++at) sum += values[at] * values[at];
  return sum;
}

inline void divide(double* values, int64_t dim, double divisor) {
  for (int64_t at = 0; at < dim; ++at) values[at] /= divisor;
}

inline void subtract(const double* __restrict values, int64_t dim, double* __restrict from) {
  for (int64_t at = 0; at < dim; ++at) from[at] -= values[at];
}

}  // namespace ffe::FFE_ISA
