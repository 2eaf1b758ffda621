// A 3 x 3 convolution of stride 1 that keeps a map's size, with the steps that networks put around it.
#pragma once

#include "core/score.hpp"

namespace ffe {

// Maps are images x height x width x channels, and channels come in whole blocks of kLanes.
struct Convolution {
  int64_t images, height, width, inputs, outputs;
  const float* source;
  const float* before;  // a scale for each input channel, then a shift for each; the padding stays zero
  const float* kernel;  // [block of outputs][input][3 x 3][output in the block]
  const float* after;   // for each output channel a scale, then a shift, and last a slope for what is negative
  const float* addend;  // a map that is added before the slope applies, or null
  float* result;
};

namespace winograd {

constexpr int kMostPoints = 7 * 7;
constexpr int kMostTiles = 144;    // at a time: enough to repay transforming the kernel, and few enough for the cache
constexpr int kPanelOutputs = 64;  // the output channels whose products are held at a time

// Floats from one point's values to the next one's. The extra cache line keeps them out of each other's cache sets.
FFE_SHARED constexpr int64_t point_stride(int64_t channels) { return kMostTiles * channels + kLanes; }

FFE_SHARED int64_t scratch_floats(int64_t inputs) {
  return kMostPoints * (point_stride(inputs) + point_stride(kPanelOutputs)) + 4 * inputs * kPanelOutputs;
}

}  // namespace winograd
}  // namespace ffe
