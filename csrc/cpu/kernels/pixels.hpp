#pragma once

#include "cpu/kernels.hpp"

namespace ffe::FFE_ISA {

// Bilinear in steps of 1/32 pixel, with zeros outside the picture and halves rounded up.
inline void warp_row(Picture picture, const int32_t* __restrict x_steps, const int32_t* __restrict y_steps,
                     int32_t x_start, int32_t y_start, int count, uint32_t* __restrict out) {
  const uint32_t* __restrict pixels = picture.pixels;
  const int32_t width = picture.width, height = picture.height;
  for (int at = 0; at < count; ++at) {
    const int32_t x = (x_start + x_steps[at]) >> 5, y = (y_start + y_steps[at]) >> 5;
    const int32_t column = x >> 5, row = y >> 5;
    const auto weight = [](int32_t place, int32_t size, int32_t share) {
      return static_cast<uint32_t>(static_cast<uint32_t>(place) < static_cast<uint32_t>(size) ? share : 0);
    };
    const auto inside = [](int32_t place, int32_t size) { return lesser(greater(place, 0), size - 1); };
    const uint32_t left = weight(column, width, 32 - (x & 31)), right = weight(column + 1, width, x & 31);
    const uint32_t top = weight(row, height, 32 - (y & 31)), bottom = weight(row + 1, height, y & 31);
    const int32_t upper = inside(row, height) * width, lower = inside(row + 1, height) * width;
    const int32_t first = inside(column, width), second = inside(column + 1, width);
    const uint32_t a = pixels[upper + first], b = pixels[upper + second];
    const uint32_t c = pixels[lower + first], d = pixels[lower + second];
    const auto blend = [&](int shift) {
      const uint32_t above = (a >> shift & 255) * left + (b >> shift & 255) * right;
      const uint32_t below = (c >> shift & 255) * left + (d >> shift & 255) * right;
      return (above * top + below * bottom + 512) >> 10 << shift;
    };
    out[at] = blend(0) | blend(8) | blend(16);
  }
}

template <int Step>
void scale_channel(const uint32_t* __restrict pixels, int count, int shift, float mean, float deviation,
                   float* __restrict out) {
  for (int at = 0; at < count; ++at) {
    out[at * Step] = (static_cast<float>(static_cast<int32_t>(pixels[at] >> shift & 255)) - mean) / deviation;
  }
}

inline void scale_row(const uint32_t* pixels, int count, const InputFormat& format, int64_t plane, float* out) {
  for (int channel = 0; channel < 3; ++channel) {
    const int shift = 8 * (format.bgr ? 2 - channel : channel);
    const float mean = format.mean[channel], deviation = format.deviation[channel];
    if (format.channels_last) {
      scale_channel<3>(pixels, count, shift, mean, deviation, out + channel);
    } else {
      scale_channel<1>(pixels, count, shift, mean, deviation, out + channel * plane);
    }
  }
}

}  // namespace ffe::FFE_ISA
