// The vector wrappers: all that differs between instruction sets. FFE_ISA picks one at build time.
//
//   F32, kWidth            a register of floats, with the usual arithmetic operators
//   F64                    a register of doubles
//   fma(a, b, c)           a * b + c, rounded once
//   sum_each(v)            lane i is the sum of v[i]'s lanes, added kWidth / 2, ..., 2, 1 apart
//   at_least(a, b)         a bit for each lane where a >= b
//   delimiter_mask(text)   a bit for each of 64 bytes that is at most ',' or is ';'
//   odd_mask(bytes)        a bit for each of 64 bytes that is odd
//   list_bits(mask, base, out)   writes base + i for each set bit i, and up to 16 entries more
//   kTileRows, kTileColumns, kListGroups    how many sums fit in the registers
//
// Those that define FFE_SCREENS can also multiply bytes:
//
//   I32                      a register of 32-bit integers
//   dot_bytes(sums, u, s)    adds to each lane the products of its four bytes in u and in s
//   kLevelOffset             what is added to the levels in u, where the instruction takes them unsigned
//   kWrapping                whether a lane is really two 16-bit sums, which widen(sums) adds up
//   kLargest, kScreenVectors the largest level; registers across a tile
#pragma once

#include <type_traits>

#include "core/score.hpp"

#if defined(FFE_ISA_avx512)
#include "cpu/simd/avx512.hpp"
#elif defined(FFE_ISA_avx2)
#include "cpu/simd/avx2.hpp"
#elif defined(FFE_ISA_neon) || defined(FFE_ISA_neon_dot)
#include "cpu/simd/neon.hpp"
#else
#include "cpu/simd/scalar.hpp"
#endif

#define FFE_UNROLL _Pragma("GCC unroll 32")

namespace ffe::FFE_ISA {

constexpr int kParts = kLanes / kWidth;  // registers for the 16 lanes of a dot product

FFE_SHARED F32 load(const float* from) { return load_unaligned<F32>(from); }
FFE_SHARED void store(float* to, F32 values) { memcpy(to, &values, sizeof values); }
FFE_SHARED F32 broadcast(float value) { return value - F32{}; }

// Calls body(std::integral_constant<int, count>), so that loops over `count` keep their sums in registers.
template <int Most, class Body> FFE_SHARED auto with_constant(int count, Body body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  return body(std::integral_constant<int, Most>{});
}

// Compare a register's worth of floats or doubles with one bound, giving a bit for each.
template <class T> using Register = std::conditional_t<sizeof(T) == 4, F32, F64>;
template <class T> constexpr int kWidthOf = sizeof(Register<T>) / sizeof(T);
template <class T> FFE_SHARED uint32_t not_below(const T* values, T bound) {
  return at_least(load_unaligned<Register<T>>(values), bound - Register<T>{});
}
template <class T> FFE_SHARED uint32_t not_above(const T* values, T bound) {
  return at_least(bound - Register<T>{}, load_unaligned<Register<T>>(values));
}

#ifndef FFE_ISA_avx512
FFE_SHARED uint64_t odd_mask(const uint8_t* bytes) {
  uint64_t mask = 0;
  for (int at = 0; at < 64; at += 8) {
    mask |= (load_unaligned<uint64_t>(bytes + at) & 0x0101010101010101) * 0x0102040810204080 >> 56 << at;
  }
  return mask;
}

FFE_SHARED void list_bits(uint64_t mask, uint32_t base, uint32_t* out) {
  // Eight at a time regardless, since a loop that ends on the count would mispredict.
  for (; mask; out += 8) {
    FFE_UNROLL
    for (int i = 0; i < 8; ++i, mask &= mask - 1) out[i] = base + __builtin_ctzll(mask | uint64_t{1} << 63);
  }
}
#endif

}  // namespace ffe::FFE_ISA
