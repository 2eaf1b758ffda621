#include "core/backend.hpp"
#include "core/buffer.hpp"
#include "core/checks.hpp"
#include "cpu/kernels.hpp"

namespace ffe {
namespace {

// Checks the boxes, and calls visit(index) for each box of `a`.
template <class T, class Visit> void for_each_box(Run& run, const BoxBatch<T>& batch, Visit visit) {
  for (const auto& [name, boxes] : {std::pair{"a", batch.a}, std::pair{"b", batch.b}}) {
    const Box<T>* const bad = std::find_if_not(boxes.begin(), boxes.end(), usable_box<T>);
    if (bad != boxes.end()) refuse_box(name, bad - boxes.begin());
  }
  const int64_t work = batch.table_offsets[batch.table_offsets.size - 1] + 32 * batch.a.size;
  const int64_t grain = ceil_div(batch.a.size + 1, work / (1 << 18) + 1);
  parallel_ranges(run, batch.a.size, grain, [&](int64_t first, int64_t last, int) {
    for (int64_t index = first; index < last; ++index) visit(index);
  });
}

}  // namespace

template <class T> void box_iou(Run& run, const BoxBatch<T>& batch, Span<T> tables) {
  const int64_t pitch = batch.b.size;
  const Buffer<T> corners(4 * pitch);
  for (int64_t at = 0; at < pitch; ++at) {
    const Box<T> box = batch.b[at];
    corners[at] = box.x1, corners[pitch + at] = box.y1, corners[2 * pitch + at] = box.x2,
    corners[3 * pitch + at] = box.y2;
  }
  const auto iou_row = kernels().of<T>().iou_row;
  for_each_box(run, batch, [&](int64_t index) {
    const auto row = batch.row(index);
    iou_row(batch.a[index], corners.data() + row.first, pitch, row.count, batch.pixel, tables.data + row.table_offset);
  });
}

template <class T> void best_boxes(Run& run, const BoxBatch<T>& batch, Span<int64_t> best, Span<T> overlaps) {
  for_each_box(run, batch, [&](int64_t index) { batch.best_match(index, best[index], overlaps[index]); });
}

template void box_iou(Run&, const BoxBatch<float>&, Span<float>);
template void box_iou(Run&, const BoxBatch<double>&, Span<double>);
template void best_boxes(Run&, const BoxBatch<float>&, Span<int64_t>, Span<float>);
template void best_boxes(Run&, const BoxBatch<double>&, Span<int64_t>, Span<double>);

}  // namespace ffe
