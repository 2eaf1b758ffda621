#pragma once

#include <arm_neon.h>

#include "core/portable.hpp"

namespace ffe::FFE_ISA {

using F32 = float32x4_t;
using F64 = float64x2_t;
constexpr int kWidth = 4, kTileRows = 3, kTileColumns = 2, kListGroups = 1;

FFE_SHARED F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }

FFE_SHARED F32 sum_each(const F32 (&v)[kWidth]) {
  F32 twos[2];
  for (int i = 0; i < 2; ++i) {
    const F32 a = v[2 * i], b = v[2 * i + 1];
    twos[i] = vcombine_f32(vget_low_f32(a), vget_low_f32(b)) + vcombine_f32(vget_high_f32(a), vget_high_f32(b));
  }
  return vpaddq_f32(twos[0], twos[1]);
}

FFE_SHARED uint32_t at_least(F32 a, F32 b) { return vaddvq_u32(vcgeq_f32(a, b) & uint32x4_t{1, 2, 4, 8}); }
FFE_SHARED uint32_t at_least(F64 a, F64 b) {
  return static_cast<uint32_t>(vaddvq_u64(vcgeq_f64(a, b) & uint64x2_t{1, 2}));
}

FFE_SHARED uint64_t delimiter_mask(const char* text) {
  const uint8x16_t bits = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  uint8x16_t found[4];
  for (int i = 0; i < 4; ++i) {
    const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(text) + 16 * i);
    found[i] = (vcleq_u8(bytes, vdupq_n_u8(',')) | vceqq_u8(bytes, vdupq_n_u8(';'))) & bits;
  }
  const uint8x16_t folded = vpaddq_u8(vpaddq_u8(found[0], found[1]), vpaddq_u8(found[2], found[3]));
  return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(folded, folded)), 0);
}

#ifdef FFE_ISA_neon_dot
#define FFE_SCREENS
using I32 = int32x4_t;
constexpr int kLargest = 127, kLevelOffset = 0, kScreenVectors = 4;
constexpr bool kWrapping = false;

FFE_SHARED I32 dot_bytes(I32 sums, I32 u, I32 s) {
  return vdotq_s32(sums, vreinterpretq_s8_s32(u), vreinterpretq_s8_s32(s));
}
FFE_SHARED I32 widen(I32 sums) { return sums; }
FFE_SHARED uint32_t at_least(I32 a, I32 b) { return vaddvq_u32(vcgeq_s32(a, b) & uint32x4_t{1, 2, 4, 8}); }
#endif

}  // namespace ffe::FFE_ISA
