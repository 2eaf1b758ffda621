#include "cpu/checksum.hpp"

#include "core/buffer.hpp"
#include "core/file.hpp"
#include "core/run.hpp"
#include "cpu/kernels.hpp"

namespace ffe {

void row_remainders(Run& run, const Matrix& matrix, Span<uint32_t> remainders) {
  constexpr int64_t kWindowBytes = 256 << 10;  // stays in the second-level cache
  const Kernels& simd = kernels();
  const int64_t bytes = matrix.row_bytes(), window_rows = ceil_div(kWindowBytes, bytes);
  std::vector<Buffer<char>> windows(run.threads);
  parallel_ranges(run, matrix.rows, window_rows, [&](int64_t first, int64_t last, int worker) {
    char* const window = windows[worker].reserve(window_rows * bytes);
    read_exactly(matrix.file, matrix.name, matrix.offset + first * bytes, (last - first) * bytes, window);
    for (int64_t row = first; row < last; ++row) {
      remainders[row] = simd.crc_remainder(window + (row - first) * bytes, bytes);
    }
  });
}

uint32_t joined_checksum(uint32_t start, Span<const uint32_t> remainders, int64_t row_bytes) {
  const CrcShift past_a_row(row_bytes);
  uint32_t sum = ~start;
  for (const uint32_t remainder : remainders) sum = past_a_row(sum) ^ remainder;
  return ~sum;
}

}  // namespace ffe
