#pragma once

#include "cpu/kernels.hpp"

namespace ffe::FFE_ISA {

// Bilinear in steps of 1/32 pixel, with zeros outside the picture and halves rounded up. The neighbours are fetched
// in a loop of their own, two at a time, so that the other loops are vectorised.
inline void warp_row(Picture picture, const int32_t* __restrict x_steps, const int32_t* __restrict y_steps,
                     int32_t x_start, int32_t y_start, int count, uint32_t* __restrict out) {
  constexpr int kRun = 128;
  const int32_t width = picture.width, height = picture.height;
  const auto inside = [](int32_t place, int32_t size) { return greater(lesser(place, size - 1), 0); };
  // A pixel's weight falls from 32 to 0 over a pixel's distance.
  const auto weight = [](int32_t pixel, int32_t size, int32_t place) {
    const int32_t apart = greater(place - 32 * pixel, 32 * pixel - place);
    return static_cast<uint32_t>(pixel < size ? greater(32 - apart, 0) : 0);
  };
  int32_t upper[kRun], lower[kRun];
  uint32_t left[kRun], right[kRun], top[kRun], bottom[kRun];
  uint32_t above[kRun][2], below[kRun][2];
  for (; count > 0; count -= kRun, x_steps += kRun, y_steps += kRun, out += kRun) {
    const int run = lesser(count, +kRun);
    for (int at = 0; at < run; ++at) {
      const int32_t x = (x_start + x_steps[at]) >> 5, y = (y_start + y_steps[at]) >> 5;
      const int32_t column = inside(x >> 5, width - 1), row = inside(y >> 5, height - 1);
      left[at] = weight(column, width, x), right[at] = weight(column + 1, width, x);
      top[at] = weight(row, height, y), bottom[at] = weight(row + 1, height, y);
      upper[at] = row * width + column;
      lower[at] = upper[at] + (height > 1 ? width : 0);
    }
    for (int at = 0; at < run; ++at) {
      if (width > 1) {
        memcpy(above[at], picture.pixels + upper[at], sizeof above[at]);
        memcpy(below[at], picture.pixels + lower[at], sizeof below[at]);
      } else {
        above[at][0] = above[at][1] = picture.pixels[upper[at]];
        below[at][0] = below[at][1] = picture.pixels[lower[at]];
      }
    }
    for (int at = 0; at < run; ++at) {
      const auto blend = [&](int shift) {
        const auto across = [&](const uint32_t (&pair)[2]) {
          return (pair[0] >> shift & 255) * left[at] + (pair[1] >> shift & 255) * right[at];
        };
        return (across(above[at]) * top[at] + across(below[at]) * bottom[at] + 512) >> 10 << shift;
      };
      out[at] = blend(0) | blend(8) | blend(16);
    }
  }
}

template <int Step>
void scale_channel(const uint32_t* __restrict pixels, int count, int shift, float mean, float deviation,
                   float* __restrict out, float* __restrict mirrored) {
  const auto scaled = [&](int at) {
    return (static_cast<float>(static_cast<int32_t>(pixels[at] >> shift & 255)) - mean) / deviation;
  };
  for (int at = 0; at < count; ++at) out[at * Step] = scaled(at);
  if (!mirrored) return;
  for (int at = 0; at < count; ++at) mirrored[at * Step] = scaled(count - 1 - at);
}

// A batch outgrows the cache, and the processor's own prefetcher does not follow six planes at once.
inline void claim_ahead(const float* row, int count) {
  constexpr int kAhead = 256, kLine = 16;
  for (int at = 0; at < count; at += kLine) __builtin_prefetch(row + kAhead + at, 1);
}

inline void scale_row(const uint32_t* pixels, int count, const InputFormat& format, int64_t plane, float* out,
                      float* mirrored) {
  for (int channel = 0; channel < 3; ++channel) {
    const int shift = 8 * (format.bgr ? 2 - channel : channel);
    const float mean = format.mean[channel], deviation = format.deviation[channel];
    const int64_t first = format.channels_last ? channel : channel * plane;
    const int64_t third = format.channels_last ? channel * count : first;
    claim_ahead(out + third, count);
    if (mirrored) claim_ahead(mirrored + third, count);
    const auto scale = format.channels_last ? scale_channel<3> : scale_channel<1>;
    scale(pixels, count, shift, mean, deviation, out + first, mirrored ? mirrored + first : nullptr);
  }
}

}  // namespace ffe::FFE_ISA
