// Zip's CRC-32 as polynomial arithmetic, with the highest power in the lowest bit.
//
// A "remainder" is the checksum without its two inversions. Remainders are linear, so pieces of a file
// can be summed in any order, by any thread, and joined afterwards.
#pragma once

#include "core/views.hpp"

namespace ffe {

struct Run;

FFE_SHARED constexpr uint32_t crc_times_x(uint32_t value) { return value >> 1 ^ (value & 1 ? 0xedb88320 : 0); }

FFE_SHARED constexpr uint32_t crc_product(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = crc_times_x(b)) product ^= a >> 31 ? b : 0;
  return product;
}

// x to this power. Multiplying a remainder by it appends that many zero bits to the message.
FFE_SHARED constexpr uint32_t crc_power(uint64_t exponent) {
  uint32_t power = 1u << 31;
  for (uint32_t square = 1u << 30; exponent != 0; exponent >>= 1, square = crc_product(square, square)) {
    if (exponent & 1) power = crc_product(power, square);
  }
  return power;
}

// Multiplies by one power of x, a byte at a time.
struct CrcShift {
  uint32_t products[4][256] = {};

  FFE_SHARED constexpr explicit CrcShift(uint64_t bytes) {
    const uint32_t factor = crc_power(8 * bytes);
    for (int place = 0; place < 4; ++place) {
      for (uint32_t byte = 0; byte < 256; ++byte) products[place][byte] = crc_product(byte << 8 * place, factor);
    }
  }

  FFE_SHARED uint32_t operator()(uint32_t value) const {
    return products[0][value & 255] ^ products[1][value >> 8 & 255] ^ products[2][value >> 16 & 255] ^
           products[3][value >> 24];
  }
};

// Reads a matrix that is in a file, and gives each row's remainder.
void row_remainders(Run& run, const Matrix& matrix, Span<uint32_t> remainders);

// The checksum of some bytes whose checksum is `start`, followed by rows with these remainders.
uint32_t joined_checksum(uint32_t start, Span<const uint32_t> remainders, int64_t row_bytes);

}  // namespace ffe
