#pragma once

#include "cpu/kernels.hpp"
#include "cpu/simd/vector.hpp"

namespace ffe::FFE_ISA {

template <class T>
void iou_row(Box<T> box, const T* __restrict corners, int64_t pitch, int64_t count, T pixel, T* __restrict out) {
  for (int64_t at = 0; at < count; ++at) {
    out[at] = iou(box, {corners[at], corners[pitch + at], corners[2 * pitch + at], corners[3 * pitch + at]}, pixel);
  }
}

// Most boxes are far apart, so a cheap test of the corners picks the few that are worth a division.
template <class T>
void best_of_rows(Span<const Box<T>> boxes, const T* corners, int64_t pitch, int64_t count, T pixel, bool matlab,
                  int64_t* best, T* overlaps) {
  const T *x1 = corners, *y1 = x1 + pitch, *x2 = y1 + pitch, *y2 = x2 + pitch;
  const T reach = matlab ? 2 : 2 * pixel;
  for (int64_t index = 0; index < boxes.size; ++index) {
    const Box<T> box = boxes[index], wide{box.x1 - reach, box.y1 - reach, box.x2 + reach, box.y2 + reach};
    BestBox<T> found{count > 0 ? 0 : -1};
    for (int64_t first = 0; first < count; first += kBoxRun) {
      const int size = static_cast<int>(lesser<int64_t>(kBoxRun, count - first));
      uint64_t near = 0;
      for (int at = 0; at < size; at += kWidthOf<T>) {
        const int64_t other = first + at;
        near |= uint64_t{not_above(x1 + other, wide.x2) & not_above(y1 + other, wide.y2) &
                         not_below(x2 + other, wide.x1) & not_below(y2 + other, wide.y1)}
                << at;
      }
      for (near &= ~uint64_t{0} >> (kBoxRun - size); near; near &= near - 1) {
        const int64_t other = first + __builtin_ctzll(near);
        found.offer(other, box, {x1[other], y1[other], x2[other], y2[other]}, pixel, matlab);
      }
    }
    best[index] = found.index, overlaps[index] = found.overlap;
  }
}

}  // namespace ffe::FFE_ISA
