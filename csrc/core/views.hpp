// Non-owning views of the flat arrays that cross into C++.
#pragma once

#include "core/portable.hpp"

namespace ffe {

constexpr int64_t kMaxRows = INT32_MAX;
constexpr int64_t kMaxDimensions = 65536;

template <class T> struct Span {
  T* data = nullptr;
  int64_t size = 0;
  bool on_device = false;

  FFE_SHARED T& operator[](int64_t index) const { return data[index]; }
  FFE_SHARED T* begin() const { return data; }
  FFE_SHARED T* end() const { return data + size; }
  FFE_SHARED Span slice(int64_t first, int64_t count) const { return {data + first, count, on_device}; }
};

enum class Dtype { float16, bfloat16, float32, float64 };

FFE_SHARED int64_t item_size(Dtype dtype) { return dtype == Dtype::float64 ? 8 : dtype == Dtype::float32 ? 4 : 2; }

FFE_SHARED float from_bfloat16(std::uint16_t bits) { return bits_as<float>(uint32_t{bits} << 16); }

FFE_SHARED float from_float16(std::uint16_t bits) {
  const uint32_t magnitude = uint32_t{bits & 0x7fffu} << 13;
  const float normal = bits_as<float>(magnitude + (112u << 23));
  const float subnormal = bits_as<float>(magnitude + (113u << 23)) - 0x1p-14f;
  const float special = bits_as<float>(magnitude | 0x7f800000u);
  const float value = magnitude < (1u << 23) ? subnormal : magnitude < (31u << 23) ? normal : special;
  return bits_as<float>(bits_as<uint32_t>(value) | uint32_t{bits & 0x8000u} << 16);
}

// Row vectors, each contiguous. They are in memory at `data`, or in the open `file` at `offset`.
struct Matrix {
  const char* data = nullptr;
  int64_t rows = 0;
  int64_t dim = 0;
  int64_t stride = 0;  // bytes from one row to the next
  Dtype dtype = Dtype::float32;
  bool on_device = false;
  const char* name = "";
  int file = -1;
  int64_t offset = 0;
  uint32_t* remainders = nullptr;  // if given, pooling on the CPU stores each row's CRC remainder here

  FFE_SHARED const char* row(int64_t index) const { return data + index * stride; }
  FFE_SHARED int64_t row_bytes() const { return dim * item_size(dtype); }
  FFE_SHARED Matrix slice(int64_t first, int64_t count) const {
    Matrix part = *this;
    part.data = row(first);
    part.rows = count;
    return part;
  }
};

// Pair i compares row left[i] with row right[i].
template <class Index> struct PairList {
  Span<const Index> left, right;
};

}  // namespace ffe
