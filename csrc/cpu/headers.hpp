// File headers of which a data set has millions, and which Python would take longer to read than the images.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ffe {

struct TarHeader {
  char kind;
  std::string name;
  int64_t size;
};

// Gives nothing unless the block is whole, and its checksum and size are in order.
std::optional<TarHeader> read_tar_header(std::string_view block);

struct PictureSize {
  int width, height;
};

// Gives nothing unless the file is a baseline colour JPEG without metadata, which needs nothing but decoding.
std::optional<PictureSize> plain_jpeg_size(std::string_view content);

}  // namespace ffe
