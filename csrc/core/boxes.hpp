// Intersection over union, in the operation order of the WIDER FACE script.
#pragma once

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

// Boxes of many images. Image i owns a[a_offsets[i]:a_offsets[i + 1]], likewise b, and its
// IoU table starts at table_offsets[i].
template <class T> struct BoxBatch {
  Span<const Box<T>> a, b;
  Span<const int64_t> a_offsets, b_offsets, table_offsets;
  T pixel;

  // The boxes of b that share an image with a[index].
  struct Row {
    int64_t first, count, table_offset;
  };

  FFE_SHARED Row row(int64_t index) const {
    const int64_t image = count_below(a_offsets.data, a_offsets.size, index, true) - 1;
    const int64_t count = b_offsets[image + 1] - b_offsets[image];
    return {b_offsets[image], count, table_offsets[image] + (index - a_offsets[image]) * count};
  }

  // The box of b that a[index] overlaps most, counted within the image; the first on a tie, -1 if none.
  FFE_SHARED void best_match(int64_t index, int64_t& best, T& best_overlap) const {
    const Row others = row(index);
    int64_t found = -1;
    T highest = -1;
    for (int64_t other = 0; other < others.count; ++other) {
      const T overlap = iou(a[index], b[others.first + other], pixel);
      if (overlap > highest) highest = overlap, found = other;
    }
    best = found;
    best_overlap = greater(highest, T{0});
  }
};

}  // namespace ffe
