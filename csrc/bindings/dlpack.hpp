// The part of DLPack's ABI that a consumer reads: the start of the struct in a "dltensor" capsule.
#pragma once

#include "core/portable.hpp"

namespace ffe::dlpack {

constexpr int32_t kCuda = 2, kCudaManaged = 13;
constexpr uint8_t kInt = 0, kUnsigned = 1, kFloat = 2, kBfloat = 4, kBool = 6;

struct Tensor {
  void* data;
  int32_t device_type, device_id;
  int32_t ndim;
  uint8_t type_code, bits;
  std::uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // in elements; null for row-major
  uint64_t byte_offset;
};

}  // namespace ffe::dlpack
