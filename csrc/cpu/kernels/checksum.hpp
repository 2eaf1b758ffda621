// The CRC-32 remainder of cpu/checksum.hpp.
#pragma once

#include "cpu/checksum.hpp"
#include "cpu/simd/vector.hpp"

#ifdef __ARM_FEATURE_CRC32
#include <arm_acle.h>
#endif

namespace ffe::FFE_ISA {

inline uint32_t crc_by_words(uint32_t sum, const char* bytes, int64_t size) {
  int64_t at = 0;
  for (; at + 8 <= size; at += 8) {
    const uint64_t word = load_unaligned<uint64_t>(bytes + at);
#ifdef __ARM_FEATURE_CRC32
    sum = __crc32d(sum, word);
#else
    static constexpr CrcShift kPastEight(8), kPastFour(4);
    sum = kPastEight(sum ^ static_cast<uint32_t>(word)) ^ kPastFour(static_cast<uint32_t>(word >> 32));
#endif
  }
  for (; at < size; ++at) {
    sum ^= static_cast<uint8_t>(bytes[at]);
    for (int bit = 0; bit < 8; ++bit) sum = crc_times_x(sum);
  }
  return sum;
}

#ifdef __PCLMUL__

using Narrow = long long __attribute__((vector_size(16)));
using Wide = long long __attribute__((vector_size(4 * kWidth)));

// Moves each 128 bits of a register `kBytes` further along the message, by carry-less products.
template <int kBytes, class Register> FFE_SHARED Register crc_fold(Register value) {
  constexpr long long kLow = uint64_t{crc_power(8 * kBytes + 32)} << 1;
  constexpr long long kHigh = uint64_t{crc_power(8 * kBytes - 32)} << 1;
  if constexpr (sizeof(Register) == 16) {
    const Register factors{kLow, kHigh};
    return _mm_clmulepi64_si128(value, factors, 0x00) ^ _mm_clmulepi64_si128(value, factors, 0x11);
  } else if constexpr (sizeof(Register) == 32) {
    const Register factors{kLow, kHigh, kLow, kHigh};
    return _mm256_clmulepi64_epi128(value, factors, 0x00) ^ _mm256_clmulepi64_epi128(value, factors, 0x11);
  } else {
    const Register factors{kLow, kHigh, kLow, kHigh, kLow, kHigh, kLow, kHigh};
    return _mm512_clmulepi64_epi128(value, factors, 0x00) ^ _mm512_clmulepi64_epi128(value, factors, 0x11);
  }
}

template <class Register> FFE_SHARED uint32_t crc_by_folding(const char* bytes, int64_t size) {
  constexpr int kSize = sizeof(Register);
  constexpr int kChains = 4;  // enough to hide a product's latency
  Register chains[kChains] = {};
  int64_t at = 0;
  for (; at + kChains * kSize <= size; at += kChains * kSize) {
    FFE_UNROLL
    for (int chain = 0; chain < kChains; ++chain) {
      chains[chain] = crc_fold<kChains * kSize>(chains[chain]) ^ load_unaligned<Register>(bytes + at + chain * kSize);
    }
  }
  const Register wide =
      crc_fold<3 * kSize>(chains[0]) ^ crc_fold<2 * kSize>(chains[1]) ^ crc_fold<kSize>(chains[2]) ^ chains[3];
  Narrow sum{};
  for (int lane = 0; lane < kSize / 8; lane += 2) sum = crc_fold<16>(sum) ^ Narrow { wide[lane], wide[lane + 1] };
  for (; at + 16 <= size; at += 16) sum = crc_fold<16>(sum) ^ load_unaligned<Narrow>(bytes + at);
  return crc_by_words(crc_by_words(0, reinterpret_cast<const char*>(&sum), 16), bytes + at, size - at);
}

inline uint32_t crc_remainder(const char* bytes, int64_t size) {
  // The first processors of both instruction sets multiply only 128 bits at a time.
  return __builtin_cpu_supports("vpclmulqdq") ? crc_by_folding<Wide>(bytes, size) : crc_by_folding<Narrow>(bytes, size);
}

#else

inline uint32_t crc_remainder(const char* bytes, int64_t size) { return crc_by_words(0, bytes, size); }

#endif

}  // namespace ffe::FFE_ISA
