// A convolution as Winograd's products, in square tiles. The kernel is transformed as it is used: that costs little
// beside a batch's products, where keeping it transformed would take five times the memory and its traffic.
#pragma once

#include "cpu/convolution.hpp"
#include "cpu/kernels/winograd_matrices.hpp"

namespace ffe::FFE_ISA {

constexpr int kTilesTogether = 6;
constexpr int kBlocksTogether = kParts == 1 ? 4 : 1;  // as many as leave the sums in registers

// Rows of tiles times blocks of [input][kLanes] weights. The next rows, which follow these, are prefetched.
template <int Blocks>
FFE_SHARED void multiply_tiles(const float* tiles, const float* weights, int64_t inputs, float* products) {
  constexpr int kVectors = Blocks * kParts;
  F32 sums[kTilesTogether][kVectors] = {};
  for (int64_t input = 0; input < inputs; ++input) {
    __builtin_prefetch(tiles + kTilesTogether * (inputs + input));
    F32 held[kVectors];
    FFE_UNROLL
    for (int at = 0; at < kVectors; ++at) {
      held[at] = load(weights + (at / kParts * inputs + input) * kLanes + at % kParts * kWidth);
    }
    FFE_UNROLL
    for (int tile = 0; tile < kTilesTogether; ++tile) {
      const F32 value = broadcast(tiles[tile * inputs + input]);
      FFE_UNROLL
      for (int at = 0; at < kVectors; ++at) sums[tile][at] = fma(value, held[at], sums[tile][at]);
    }
  }
  FFE_UNROLL
  for (int tile = 0; tile < kTilesTogether; ++tile) {
    FFE_UNROLL
    for (int at = 0; at < kVectors; ++at)
      store(products + tile * winograd::kPanelOutputs + at * kWidth, sums[tile][at]);
  }
}

template <int Side> class TiledConvolution {
 public:
  TiledConvolution(const Convolution& layer, float* scratch)
      : layer_(layer),
        values_(scratch),
        products_(values_ + kSpan * kSpan * winograd::point_stride(layer.inputs)),
        row_weights_(products_ + kSpan * kSpan * kProductStride),
        weights_(row_weights_ + 3 * layer.inputs * winograd::kPanelOutputs) {}

  static int64_t products_for_an_image(const Convolution& layer) {
    return ceil_div(layer.height, Side) * ceil_div(layer.width, Side) * kSpan * kSpan;
  }

  void run() const {
    const int64_t tiles = layer_.images * ceil_div(layer_.height, Side) * ceil_div(layer_.width, Side);
    const int64_t step = round_up(ceil_div(tiles, ceil_div(tiles, winograd::kMostTiles)), kTilesTogether);
    for (int64_t first = 0; first < tiles; first += step) {
      const int64_t count = lesser(step, tiles - first);
      const int64_t padded = round_up(count, kTilesTogether);
      for (int64_t slot = 0; slot < padded; ++slot) evaluate(place_of(lesser(first + slot, tiles - 1)), slot);
      for (int64_t output = 0; output < layer_.outputs; output += winograd::kPanelOutputs) {
        const int64_t outputs = lesser<int64_t>(winograd::kPanelOutputs, layer_.outputs - output);
        multiply(padded, output, outputs);
        for (int64_t slot = 0; slot < count; ++slot) interpolate(place_of(first + slot), slot, output, outputs);
      }
    }
  }

 private:
  static constexpr int kSpan = Side + 2;
  static constexpr WinogradMatrices<Side> kMatrices{};
  static constexpr int64_t kProductStride = winograd::point_stride(winograd::kPanelOutputs);
  static constexpr int kAhead = 4 * kLanes;  // the processor's own prefetcher cannot follow a stream for each point

  // Of a tile's first output. `pixel` counts through all the images.
  struct Place {
    int64_t pixel, y, x;
  };

  Place place_of(int64_t tile) const {
    const int64_t across = ceil_div(layer_.width, Side), down = ceil_div(layer_.height, Side);
    const int64_t y = tile / across % down * Side, x = tile % across * Side;
    return {(tile / across / down * layer_.height + y) * layer_.width + x, y, x};
  }

  void evaluate(Place place, int64_t slot) const {
    const Convolution layer = layer_;
    const int64_t stride = winograd::point_stride(layer.inputs);
    for (int64_t input = 0; input < layer.inputs; input += kWidth) {
      const F32 scale = load(layer.before + input), shift = load(layer.before + layer.inputs + input);
      float* const values = values_ + slot * layer.inputs + input;
      const auto read = [&](int y, int x) __attribute__((always_inline)) {
        if (!is_within(place.y + y - 1, layer.height) || !is_within(place.x + x - 1, layer.width)) return F32{};
        const float* pixel = layer.source + (place.pixel + (y - 1) * layer.width + x - 1) * layer.inputs + input;
        __builtin_prefetch(pixel + kAhead);
        return fma(load(pixel), scale, shift);
      };
      const auto write = [&](int y, int x, F32 value) __attribute__((always_inline)) {
        __builtin_prefetch(values + (y * kSpan + x) * stride + kAhead, 1);
        store(values + (y * kSpan + x) * stride, value);
      };
      transform_square(kMatrices.inputs, read, write);
    }
  }

  static FFE_SHARED bool is_within(int64_t at, int64_t size) { return at >= 0 && at < size; }

  // Makes one of each three runs of `Run` floats.
  template <int Run> static void mix_taps(const float (&taps)[3], const float* from, int64_t count, float* to) {
    const F32 first = broadcast(taps[0]), second = broadcast(taps[1]), third = broadcast(taps[2]);
    for (; count > 0; --count, from += 3 * Run, to += Run) {
      __builtin_prefetch(from + 8 * 3 * Run);
      FFE_UNROLL
      for (int at = 0; at < Run; at += kWidth) {
        store(to + at,
              fma(load(from + 2 * Run + at), third, fma(load(from + Run + at), second, load(from + at) * first)));
      }
    }
  }

  void multiply(int64_t tiles, int64_t first_output, int64_t outputs) const {
    const int64_t inputs = layer_.inputs, blocks = outputs / kLanes;
    for (int y = 0; y < kSpan; ++y) {
      mix_taps<3 * kLanes>(kMatrices.taps[y], layer_.kernel + first_output * inputs * 9, blocks * inputs, row_weights_);
      for (int x = 0; x < kSpan; ++x) {
        const float* const values = values_ + (y * kSpan + x) * winograd::point_stride(inputs);
        float* const products = products_ + (y * kSpan + x) * kProductStride;
        for (int64_t block = 0; block < blocks; block += kBlocksTogether) {
          with_constant<kBlocksTogether>(static_cast<int>(blocks - block), [&](auto together) {
            mix_taps<kLanes>(kMatrices.taps[x], row_weights_ + block * inputs * 3 * kLanes, together * inputs,
                             weights_);
            for (int64_t tile = 0; tile < tiles; tile += kTilesTogether) {
              multiply_tiles<together>(values + tile * inputs, weights_, inputs,
                                       products + tile * winograd::kPanelOutputs + block * kLanes);
            }
          });
        }
      }
    }
  }

  void interpolate(Place place, int64_t slot, int64_t first_output, int64_t outputs) const {
    const Convolution layer = layer_;
    for (int64_t output = first_output; output < first_output + outputs; output += kWidth) {
      const float* const after = layer.after + output;
      const F32 scale = load(after), shift = load(after + layer.outputs), slope = load(after + 2 * layer.outputs);
      const float* const products = products_ + slot * winograd::kPanelOutputs + output - first_output;
      const auto read = [&](int y, int x) __attribute__((always_inline)) {
        __builtin_prefetch(products + (y * kSpan + x) * kProductStride + kAhead);
        return load(products + (y * kSpan + x) * kProductStride);
      };
      const auto write = [&](int y, int x, F32 value) __attribute__((always_inline)) {
        if (place.y + y >= layer.height || place.x + x >= layer.width) return;
        const int64_t at = (place.pixel + y * layer.width + x) * layer.outputs + output;
        const int64_t in_next_tile = at + Side * layer.outputs;
        __builtin_prefetch(layer.result + in_next_tile, 1);
        value = fma(value, scale, shift);
        if (layer.addend) {
          __builtin_prefetch(layer.addend + in_next_tile);
          value += load(layer.addend + at);
        }
        store(layer.result + at, value < 0 ? value * slope : value);
      };
      transform_square(kMatrices.outputs, read, write);
    }
  }

  const Convolution& layer_;
  float* const values_;       // [point][tile][input]
  float* const products_;     // [point][tile][output of the panel]
  float* const row_weights_;  // the panel's kernel, transformed down its columns for one row of points
  float* const weights_;      // and along its rows too, for one point
};

inline void convolve(const Convolution& layer, float* scratch) {
  if (TiledConvolution<4>::products_for_an_image(layer) <= TiledConvolution<5>::products_for_an_image(layer)) {
    TiledConvolution<4>(layer, scratch).run();
  } else {
    TiledConvolution<5>(layer, scratch).run();
  }
}

}  // namespace ffe::FFE_ISA
