// Positioned reads. Unlike a memory map they keep the file out of the resident set, and a file
// that shrinks gives an error rather than a signal.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/errors.hpp"
#include "core/views.hpp"

namespace ffe {

class OpenFile {
 public:
  explicit OpenFile(const std::string& path) : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor < 0) refuse(path, ": ", std::generic_category().message(errno));
  }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor); }

  const int descriptor;
};

inline void read_exactly(int file, const char* name, int64_t offset, int64_t bytes, char* out) {
  while (bytes > 0) {
    const int64_t got = pread(file, out, bytes, offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) refuse(name, ": ", std::generic_category().message(errno));
    require(got > 0, name, ": the file ends early");
    out += got, offset += got, bytes -= got;
  }
}

// Copies the listed rows of a host or file matrix to `out`, back to back.
inline void gather_rows(const Matrix& matrix, Span<const int32_t> rows, char* out) {
  const int64_t bytes = matrix.row_bytes();
  for (int64_t first = 0, last; first < rows.size; first = last) {
    last = first + 1;
    if (matrix.file < 0) {
      memcpy(out + first * bytes, matrix.row(rows[first]), bytes);
      continue;
    }
    while (last < rows.size && rows[last] == rows[last - 1] + 1) ++last;
    read_exactly(matrix.file, matrix.name, matrix.offset + rows[first] * bytes, (last - first) * bytes,
                 out + first * bytes);
  }
}

}  // namespace ffe
