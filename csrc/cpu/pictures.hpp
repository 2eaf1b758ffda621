// From a decoded picture to a network's input, and from a detector's boxes to distinct faces.
#pragma once

#include <array>
#include <vector>

#include "cpu/kernels.hpp"

namespace ffe {

// Output pixel (x, y) samples the picture at (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
using Affine = std::array<double, 6>;

// Warps as OpenCV 4's warpAffine does, bit for bit.
void warp_picture(Picture picture, const Affine& map, int width, int height, uint32_t* warped);

// Warps, then scales. `mirrored` may be null.
void prepare_input(Picture picture, const Affine& map, int width, int height, const InputFormat& format, float* plain,
                   float* mirrored);

// Scales as OpenCV's resize does with INTER_LINEAR, bit for bit.
void resize_linear(Picture picture, int width, int height, uint32_t* resized);

// Greedy suppression among boxes that come best first. Returns those kept.
std::vector<int64_t> suppress_overlaps(Span<const Box<float>> boxes, float most_overlap, float pixel);

}  // namespace ffe
