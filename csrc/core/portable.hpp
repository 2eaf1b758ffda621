// Markers for logic that the CPU and CUDA back ends share.
#pragma once

#include <cstdint>
#include <cstring>

// Always inlined: an out-of-line copy built for AVX-512 could be the one that the linker keeps.
#ifdef __CUDACC__
#define FFE_SHARED __host__ __device__ __forceinline__
#else
#define FFE_SHARED inline __attribute__((always_inline))
#endif

namespace ffe {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

constexpr float kInfinity = __builtin_huge_valf();

template <class T> FFE_SHARED constexpr T lesser(T a, T b) { return a < b ? a : b; }
template <class T> FFE_SHARED constexpr T greater(T a, T b) { return a > b ? a : b; }
FFE_SHARED constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
FFE_SHARED constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <class To> FFE_SHARED To load_unaligned(const void* from) {
  To value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class To, class From> FFE_SHARED To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load_unaligned<To>(&value);
}

template <class T> FFE_SHARED bool is_aligned(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % alignof(T) == 0;
}

// How many of the ascending values are below `bound`, or with `inclusive` not above it.
template <class T> FFE_SHARED int64_t count_below(const T* sorted, int64_t size, T bound, bool inclusive) {
  int64_t low = 0;
  while (size > 0) {
    const int64_t half = size / 2;
    const T middle = sorted[low + half];
    const bool below = inclusive ? middle <= bound : middle < bound;
    low += below ? size - half : 0;
    size = half;
  }
  return low;
}

}  // namespace ffe
