#include "cpu/pictures.hpp"

#include <algorithm>
#include <cmath>

namespace ffe {
namespace {

// In 1/1024 pixel. Two such terms cannot overflow, and the limit lies far outside any picture.
int32_t fixed_point(double pixels) {
  constexpr double kLimit = 1e9;
  return static_cast<int32_t>(std::lrint(lesser(greater(1024 * pixels, -kLimit), kLimit)));
}

// A pixel of the result lies between two of the source, whose weights are in 1/2048.
struct Tap {
  int first, second, first_weight, second_weight;
};

// Past an edge, OpenCV gives one column the whole weight, but still splits it between a row and its copy.
Tap tap_at(int place, int source_side, int side, bool is_column) {
  const float exact = static_cast<float>((place + 0.5) * (1 / (static_cast<double>(side) / source_side)) - 0.5);
  const int before = static_cast<int>(std::floor(exact));
  const bool is_outside = before < 0 || before >= source_side - 1;
  const float share = is_column && is_outside ? 0 : exact - static_cast<float>(before);
  return {std::clamp(before, 0, source_side - 1), std::clamp(before + 1, 0, source_side - 1),
          static_cast<int>(std::lrint((1 - share) * 2048)), static_cast<int>(std::lrint(share * 2048))};
}

void resize_row(const uint32_t* row, const std::vector<Tap>& columns, int16_t* blended) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(row);
  for (const Tap& tap : columns) {
    for (int channel = 0; channel < 4; ++channel) {
      const int sum = bytes[4 * int64_t{tap.first} + channel] * tap.first_weight +
                      bytes[4 * int64_t{tap.second} + channel] * tap.second_weight;
      *blended++ = static_cast<int16_t>(sum >> 4);
    }
  }
}

class Warp {
 public:
  Warp(Picture picture, const Affine& map, int width, int height)
      : picture_(picture),
        map_(map),
        width_(width),
        unmoved_(map == Affine{1, 0, 0, 0, 1, 0} && width <= picture.width && height <= picture.height),
        x_steps_(width),
        y_steps_(width) {
    if (unmoved_) return;
    for (int x = 0; x < width; ++x) x_steps_[x] = fixed_point(map[0] * x), y_steps_[x] = fixed_point(map[3] * x);
  }

  // Returns the picture's own row if nothing moves, and else fills `out`.
  const uint32_t* row(int y, uint32_t* out) const {
    if (unmoved_) return picture_.pixels + int64_t{y} * picture_.width;
    kernels().warp_row(picture_, x_steps_.data(), y_steps_.data(), fixed_point(map_[1] * y + map_[2]) + 16,
                       fixed_point(map_[4] * y + map_[5]) + 16, width_, out);
    return out;
  }

 private:
  Picture picture_;
  Affine map_;
  int width_;
  bool unmoved_;
  std::vector<int32_t> x_steps_, y_steps_;
};

}  // namespace

void resize_linear(Picture picture, int width, int height, uint32_t* resized) {
  std::vector<Tap> columns(width);
  for (int x = 0; x < width; ++x) columns[x] = tap_at(x, picture.width, width, true);
  const int64_t row_bytes = 4 * int64_t{width};
  std::vector<int16_t> upper(row_bytes), lower(row_bytes);
  for (int y = 0; y < height; ++y) {
    const Tap tap = tap_at(y, picture.height, height, false);
    resize_row(picture.pixels + int64_t{tap.first} * picture.width, columns, upper.data());
    resize_row(picture.pixels + int64_t{tap.second} * picture.width, columns, lower.data());
    auto* const row = reinterpret_cast<uint8_t*>(resized) + y * row_bytes;
    for (int64_t at = 0; at < row_bytes; ++at) {
      const int quarters = (upper[at] * tap.first_weight >> 16) + (lower[at] * tap.second_weight >> 16);
      row[at] = static_cast<uint8_t>((quarters + 2) >> 2);
    }
  }
}

void warp_picture(Picture picture, const Affine& map, int width, int height, uint32_t* warped) {
  const Warp warp(picture, map, width, height);
  for (int y = 0; y < height; ++y, warped += width) {
    if (const uint32_t* row = warp.row(y, warped); row != warped) std::copy_n(row, width, warped);
  }
}

void prepare_input(Picture picture, const Affine& map, int width, int height, const InputFormat& format, float* plain,
                   float* mirrored) {
  const Warp warp(picture, map, width, height);
  const int64_t plane = int64_t{width} * height, pitch = format.channels_last ? 3 * width : width;
  const Kernels& simd = kernels();
  std::vector<uint32_t> scratch(width);
  for (int y = 0; y < height; ++y) {
    simd.scale_row(warp.row(y, scratch.data()), width, format, plane, plain + y * pitch,
                   mirrored ? mirrored + y * pitch : nullptr);
  }
}

std::vector<int64_t> suppress_overlaps(Span<const Box<float>> boxes, float most_overlap, float pixel) {
  constexpr int64_t kRun = 256;  // the box that suppresses another is usually among the first kept
  std::vector<int64_t> kept;
  std::vector<float> corners(4 * boxes.size);
  const auto iou_row = kernels().float32.iou_row;
  for (int64_t at = 0; at < boxes.size; ++at) {
    int suppressed = 0;
    for (int64_t first = 0; first < std::ssize(kept) && !suppressed; first += kRun) {
      float overlaps[kRun];
      const int64_t count = std::min(kRun, std::ssize(kept) - first);
      iou_row(boxes[at], corners.data() + first, boxes.size, count, pixel, overlaps);
      for (int64_t other = 0; other < count; ++other) suppressed |= overlaps[other] > most_overlap;
    }
    if (suppressed) continue;
    spread_corners(boxes.slice(at, 1), boxes.size, corners.data() + kept.size());
    kept.push_back(at);
  }
  return kept;
}

}  // namespace ffe
