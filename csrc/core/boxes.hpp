// Intersection over union, in the operation order of the WIDER FACE script.
#pragma once

#include <cmath>

#include "core/views.hpp"

namespace ffe {

template <class T> struct Box {
  T x1, y1, x2, y2;
};

template <class T> FFE_SHARED bool usable_box(Box<T> box) {
  const T limit = static_cast<T>(1e15);                                                 // keeps areas finite in float32
  return box.x1 >= -limit && box.x1 <= limit && box.y1 >= -limit && box.y1 <= limit &&  //
         box.x2 >= -limit && box.x2 <= limit && box.y2 >= -limit && box.y2 <= limit;
}

// `pixel` is 1 where both corners are inside the box, else 0.
template <class T> FFE_SHARED T iou(Box<T> a, Box<T> b, T pixel) {
  const T width = lesser(a.x2, b.x2) - greater(a.x1, b.x1) + pixel;
  const T height = lesser(a.y2, b.y2) - greater(a.y1, b.y1) + pixel;
  const T area_a = (a.x2 - a.x1 + pixel) * (a.y2 - a.y1 + pixel);
  const T area_b = (b.x2 - b.x1 + pixel) * (b.y2 - b.y1 + pixel);
  const T shared = greater(width, T{0}) * greater(height, T{0});
  // Dividing by 1 where nothing is shared needs no branch and avoids 0 / 0.
  return shared / (shared > 0 ? area_a + area_b - shared : T{1});
}

// What WIDER FACE's MATLAB tool takes for the IoU of a detection and a face. Its faces are int32, which
// makes the whole expression integer: the result is normally 1 where the IoU is about 0.5 or more, else 0.
template <class T> FFE_SHARED T matlab_overlap(Box<T> detection, Box<T> face) {
  const auto rounded = [](T value) { return static_cast<T>(round(static_cast<double>(value))); };
  const T width = lesser(rounded(detection.x2), face.x2) - greater(rounded(detection.x1), face.x1) + 1;
  const T height = lesser(rounded(detection.y2), face.y2) - greater(rounded(detection.y1), face.y1) + 1;
  if (width <= 0 || height <= 0) return 0;
  const T areas = (face.x2 - face.x1 + 1) * (face.y2 - face.y1 + 1) +
                  (detection.x2 - detection.x1 + 1) * (detection.y2 - detection.y1 + 1);
  return lesser(rounded(width * height / (rounded(areas) - width * height)), static_cast<T>(INT32_MAX));
}

// Follows the box that one box overlaps most; the first on a tie.
template <class T> struct BestBox {
  int64_t index;  // starts at 0, or at -1 if there is nothing to compare with
  T overlap = 0;

  FFE_SHARED void offer(int64_t candidate, Box<T> box, Box<T> other, T pixel, bool matlab) {
    const T value = matlab ? matlab_overlap(box, other) : iou(box, other, pixel);
    if (value > overlap) overlap = value, index = candidate;
  }
};

// Boxes of many images. Image i owns a[a_offsets[i]:a_offsets[i + 1]], likewise b, and its
// IoU table starts at table_offsets[i].
template <class T> struct BoxBatch {
  Span<const Box<T>> a, b;
  Span<const int64_t> a_offsets, b_offsets, table_offsets;
  T pixel;
  bool matlab;  // for best_boxes only

  // The boxes of b that share an image with a[index].
  struct Row {
    int64_t first, count, table_offset;
  };

  FFE_SHARED Row row(int64_t index) const {
    const int64_t image = count_below(a_offsets.data, a_offsets.size, index, true) - 1;
    const int64_t count = b_offsets[image + 1] - b_offsets[image];
    return {b_offsets[image], count, table_offsets[image] + (index - a_offsets[image]) * count};
  }
};

}  // namespace ffe
