#pragma once

#include "core/boxes.hpp"

namespace ffe::FFE_ISA {

template <class T>
void iou_row(Box<T> box, const T* __restrict corners, int64_t pitch, int64_t count, T pixel, T* __restrict out) {
  for (int64_t at = 0; at < count; ++at) {
    out[at] = iou(box, {corners[at], corners[pitch + at], corners[2 * pitch + at], corners[3 * pitch + at]}, pixel);
  }
}

}  // namespace ffe::FFE_ISA
