#include "cpu/headers.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace ffe {
namespace {

using namespace std::string_view_literals;

uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const uint8_t byte : bytes) number = number << 8 | byte;
  return number;
}

int sum_of(std::string_view bytes) {
  int sum = 0;
  for (const uint8_t byte : bytes) sum += byte;
  return sum;
}

// Blanks and zero bytes may stand on either side of the digits.
std::optional<uint64_t> octal(std::string_view field) {
  const size_t first = field.find_first_not_of(" \0"sv);
  if (first == field.npos) return 0;
  const char* const end = field.data() + field.find_last_not_of(" \0"sv) + 1;
  uint64_t number = 0;
  if (std::from_chars(field.data() + first, end, number, 8).ptr != end) return std::nullopt;
  return number;
}

// A size of 8 GiB or more is in base 256, after a marker.
std::optional<uint64_t> tar_size(std::string_view field) {
  if (!field.starts_with("\x80\0\0\0"sv)) return octal(field);
  const uint64_t size = big_endian(field.substr(4));
  if (size >> 60) return std::nullopt;
  return size;
}

std::string up_to_zero(std::string_view field) { return std::string(field.substr(0, field.find('\0'))); }

}  // namespace

std::optional<TarHeader> read_tar_header(std::string_view block) {
  if (block.size() != 512) return std::nullopt;
  const std::string_view checksum = block.substr(148, 8);
  const uint64_t sum = sum_of(block) - sum_of(checksum) + 8 * ' ';  // the checksum's own field counts as blanks
  const std::optional<uint64_t> size = tar_size(block.substr(124, 12));
  if (octal(checksum) != sum || !size) return std::nullopt;
  std::string name = up_to_zero(block.substr(0, 100));
  const std::string folder = up_to_zero(block.substr(345, 155));
  if (!folder.empty() && block.substr(257, 6) == "ustar\0"sv) name = folder + '/' + name;
  return TarHeader{block[156], std::move(name), static_cast<int64_t>(*size)};
}

std::optional<PictureSize> plain_jpeg_size(std::string_view content) {
  constexpr uint64_t kStart = 0xFFD8, kBaselineFrame = 0xFFC0, kScan = 0xFFDA;
  // The two kinds of table, restarts, JFIF and comments.
  constexpr std::array<uint64_t, 5> kHarmless{0xFFC4, 0xFFDB, 0xFFDD, 0xFFE0, 0xFFFE};
  const auto number = [&](size_t at, size_t bytes) { return big_endian(content.substr(at, bytes)); };
  if (number(0, 2) != kStart) return std::nullopt;
  std::optional<PictureSize> size;
  // A segment starts with its marker and length. A frame goes on with the bits, height, width and channels.
  for (size_t at = 2; at + 10 <= content.size(); at += 2 + number(at + 2, 2)) {
    const uint64_t marker = number(at, 2);
    if (marker == kScan) return size;
    if (marker == kBaselineFrame && number(at + 4, 1) == 8 && number(at + 9, 1) == 3) {
      size = PictureSize{static_cast<int>(number(at + 7, 2)), static_cast<int>(number(at + 5, 2))};
    } else if (std::ranges::count(kHarmless, marker) == 0) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace ffe
