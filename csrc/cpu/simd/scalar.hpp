#pragma once

#include "core/portable.hpp"

namespace ffe::scalar {

using F32 = float;
using F64 = double;
constexpr int kWidth = 1, kTileRows = 1, kTileColumns = 1, kListGroups = 1;

FFE_SHARED F32 fma(F32 a, F32 b, F32 c) { return __builtin_fmaf(a, b, c); }
FFE_SHARED F32 sum_each(const F32 (&v)[kWidth]) { return v[0]; }
FFE_SHARED uint32_t at_least(F32 a, F32 b) { return a >= b; }
FFE_SHARED uint32_t at_least(F64 a, F64 b) { return a >= b; }

FFE_SHARED uint64_t delimiter_mask(const char* text) {
  uint64_t mask = 0;
  for (int at = 0; at < 64; ++at) mask |= uint64_t{static_cast<uint8_t>(text[at]) <= ',' || text[at] == ';'} << at;
  return mask;
}

}  // namespace ffe::scalar
