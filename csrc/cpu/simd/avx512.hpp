#pragma once

// GCC 12 warns of the deliberately undefined registers in its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "core/portable.hpp"

namespace ffe::avx512 {

using F32 = float __attribute__((vector_size(64)));
using F64 = double __attribute__((vector_size(64)));
constexpr int kWidth = 16, kTileRows = 6, kTileColumns = 4, kListGroups = 2;

FFE_SHARED F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }

FFE_SHARED F32 sum_each(const F32 (&v)[kWidth]) {
  F32 fours[4], twos[2];
  for (int i = 0; i < 4; ++i) {
    F32 eights[2];
    for (int j = 0; j < 2; ++j) {
      const F32 a = v[i + 8 * j], b = v[i + 8 * j + 4];
      eights[j] = _mm512_shuffle_f32x4(a, b, 0x44) + _mm512_shuffle_f32x4(a, b, 0xee);
    }
    fours[i] = _mm512_shuffle_f32x4(eights[0], eights[1], 0x88) + _mm512_shuffle_f32x4(eights[0], eights[1], 0xdd);
  }
  for (int i = 0; i < 2; ++i) {
    const F32 a = fours[2 * i], b = fours[2 * i + 1];
    twos[i] = _mm512_shuffle_ps(a, b, 0x44) + _mm512_shuffle_ps(a, b, 0xee);
  }
  return _mm512_shuffle_ps(twos[0], twos[1], 0x88) + _mm512_shuffle_ps(twos[0], twos[1], 0xdd);
}

FFE_SHARED uint32_t at_least(F32 a, F32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
FFE_SHARED uint32_t at_least(F64 a, F64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ); }

FFE_SHARED uint64_t delimiter_mask(const char* text) {
  const __m512i bytes = _mm512_loadu_si512(text);
  return _mm512_cmple_epu8_mask(bytes, _mm512_set1_epi8(',')) | _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(';'));
}

FFE_SHARED uint64_t odd_mask(const uint8_t* bytes) {
  return _mm512_test_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(1));
}

FFE_SHARED void list_bits(uint64_t mask, uint32_t base, uint32_t* out) {
  const __m512i lanes = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  for (int at = 0; at < 64; at += 16) {
    const auto part = static_cast<std::uint16_t>(mask >> at);
    const __m512i offsets = _mm512_add_epi32(lanes, _mm512_set1_epi32(static_cast<int>(base + at)));
    _mm512_storeu_si512(out, _mm512_mask_compress_epi32(offsets, part, offsets));
    out += __builtin_popcount(part);
  }
}

#define FFE_SCREENS
using I32 = int32_t __attribute__((vector_size(64)));
constexpr int kLargest = 127, kLevelOffset = 128, kScreenVectors = 4;
constexpr bool kWrapping = false;

FFE_SHARED I32 dot_bytes(I32 sums, I32 u, I32 s) {
  // As an intrinsic, GCC 12 copies every sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(u), "v"(s));
  return sums;
}
FFE_SHARED I32 widen(I32 sums) { return sums; }
FFE_SHARED uint32_t at_least(I32 a, I32 b) { return _mm512_cmpge_epi32_mask(__m512i(a), __m512i(b)); }

}  // namespace ffe::avx512
