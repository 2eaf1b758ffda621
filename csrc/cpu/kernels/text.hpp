// The inner loops of the table parser.
#pragma once

#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

inline int64_t find_delimiters(const char* text, int64_t size, uint32_t* offsets) {
  uint32_t* next = offsets;
  for (uint32_t first = 0; first < size; first += 64) {
    const uint64_t mask = delimiter_mask(text + first);
    list_bits(mask, first, next);
    next += __builtin_popcountll(mask);
  }
  return next - offsets;
}

inline int64_t count_bytes(const char* text, int64_t size, char wanted) {
  constexpr int kRun = 64;
  int64_t total = 0, at = 0;
  while (at + kRun <= size) {
    uint8_t counts[kRun] = {};
    for (int round = 0; round < 255 && at + kRun <= size; ++round, at += kRun) {
      for (int i = 0; i < kRun; ++i) counts[i] += text[at + i] == wanted;
    }
    for (const uint8_t count : counts) total += count;
  }
  for (; at < size; ++at) total += text[at] == wanted;
  return total;
}

// Reads the eight bytes before each field's end.
inline bool parse_digits(const char* text, const uint32_t* ends, int64_t step, int64_t count, int32_t* out) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  constexpr int kBatch = 256;
  constexpr uint64_t kEach = 0x0101010101010101;
  uint64_t faults = 0, words[kBatch];
  uint32_t unused[kBatch];
  for (int64_t first = 0; first < count; first += kBatch) {
    const int size = static_cast<int>(lesser<int64_t>(kBatch, count - first));
    _Pragma("GCC unroll 4") for (int i = 0; i < size; ++i, ends += step) {
      words[i] = load_unaligned<uint64_t>(text + ends[0] - 8);
      unused[i] = 9 - (ends[0] - ends[-1]);
    }
    for (int i = 0; i < size; ++i) {
      const uint64_t shift = 8 * (unused[i] & 7);
      uint64_t digits = (words[i] ^ '0' * kEach) >> shift << shift;
      faults |= (unused[i] >> 3) | (((digits + 0x76 * kEach) | digits) & 0x80 * kEach);
      digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
      digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
      out[first + i] =
          static_cast<int32_t>(static_cast<uint32_t>(digits) * 10000 + static_cast<uint32_t>(digits >> 32));
    }
  }
  return faults == 0;
}

}  // namespace ffe::FFE_ISA
