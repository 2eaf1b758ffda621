#pragma once

#include <immintrin.h>

#include "core/portable.hpp"

namespace ffe::avx2 {

using F32 = float __attribute__((vector_size(32)));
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

}  // namespace ffe::avx2
