// The vector wrappers: all that differs between instruction sets. FFE_ISA picks one at build time.
//
//   F32, kWidth            a register of floats, with the usual arithmetic operators
//   fma(a, b, c)           a * b + c, rounded once
//   sum_each(v)            lane i is the sum of v[i]'s lanes, added kWidth / 2, ..., 2, 1 apart
//   at_least(a, b)         a bit for each lane where a >= b
//   delimiter_mask(text)   a bit for each of 64 bytes that is at most ',' or is ';'
//   kTileRows, kTileColumns, kListGroups    how many sums fit in the registers
#pragma once

#include "core/score.hpp"

#if defined(FFE_ISA_avx512)
#include "cpu/simd/avx512.hpp"
#elif defined(FFE_ISA_avx2)
#include "cpu/simd/avx2.hpp"
#elif defined(FFE_ISA_neon)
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

}  // namespace ffe::FFE_ISA
