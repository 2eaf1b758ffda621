#pragma once

#include <immintrin.h>

#include "core/portable.hpp"

namespace ffe::avx2 {

using F32 = float __attribute__((vector_size(32)));
using F64 = double __attribute__((vector_size(32)));
constexpr int kWidth = 8, kTileRows = 3, kTileColumns = 2, kListGroups = 1;

FFE_SHARED F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }

FFE_SHARED F32 sum_each(const F32 (&v)[kWidth]) {
  F32 fours[4], twos[2];
  for (int i = 0; i < 4; ++i) {
    fours[i] = _mm256_permute2f128_ps(v[i], v[i + 4], 0x20) + _mm256_permute2f128_ps(v[i], v[i + 4], 0x31);
  }
  for (int i = 0; i < 2; ++i) {
    const F32 a = fours[2 * i], b = fours[2 * i + 1];
    twos[i] = _mm256_shuffle_ps(a, b, 0x44) + _mm256_shuffle_ps(a, b, 0xee);
  }
  return _mm256_shuffle_ps(twos[0], twos[1], 0x88) + _mm256_shuffle_ps(twos[0], twos[1], 0xdd);
}

FFE_SHARED uint32_t at_least(F32 a, F32 b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ)); }
FFE_SHARED uint32_t at_least(F64 a, F64 b) { return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GE_OQ)); }

FFE_SHARED uint64_t delimiter_mask(const char* text) {
  uint64_t mask = 0;
  for (int at = 0; at < 64; at += 32) {
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at));
    const __m256i low = _mm256_cmpeq_epi8(bytes, _mm256_min_epu8(bytes, _mm256_set1_epi8(',')));
    const __m256i found = _mm256_or_si256(low, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(';')));
    mask |= uint64_t{static_cast<uint32_t>(_mm256_movemask_epi8(found))} << at;
  }
  return mask;
}

#define FFE_SCREENS
using I32 = int32_t __attribute__((vector_size(32)));
// Two products of 127 and 63 cannot saturate the 16 bits of maddubs.
constexpr int kLargest = 63, kLevelOffset = 64, kScreenVectors = 2;
constexpr bool kWrapping = true;

FFE_SHARED I32 dot_bytes(I32 sums, I32 u, I32 s) {
  // As intrinsics, GCC 12 forms all the products first and spills them.
  I32 products;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+x"(sums), "=&x"(products) : "x"(u), "x"(s));
  return sums;
}
FFE_SHARED I32 widen(I32 sums) { return I32(_mm256_madd_epi16(__m256i(sums), _mm256_set1_epi16(1))); }
FFE_SHARED uint32_t at_least(I32 a, I32 b) { return _mm256_movemask_ps(__m256(a < b)) ^ 0xff; }

}  // namespace ffe::avx2
