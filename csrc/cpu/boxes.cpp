#include "core/backend.hpp"
#include "core/checks.hpp"
#include "cpu/kernels.hpp"

namespace ffe {
namespace {

// Checks the boxes and calls visit(first, count, row, corners, pitch) for runs of `a` within one image.
// `row` is that of the run's first box, and `corners` are its image's boxes of `b` as the kernels take them.
template <class T, class Visit> void for_each_run(Run& run, const BoxBatch<T>& batch, Visit visit) {
  const int64_t pitch = batch.b.size + kBoxRun;
  std::vector<T> corners(4 * pitch);
  for (int64_t at = 0; at < batch.b.size; ++at) {
    if (!usable_box(batch.b[at])) refuse_box("b", at);
  }
  spread_corners(batch.b, pitch, corners.data());
  const int64_t work = batch.table_offsets[batch.table_offsets.size - 1] + 32 * batch.a.size;
  const int64_t grain = ceil_div(batch.a.size + 1, work / (1 << 18) + 1);
  parallel_ranges(run, batch.a.size, grain, [&](int64_t first, int64_t last, int) {
    for (int64_t end; first < last; first = end) {
      end = std::min(last, *std::upper_bound(batch.a_offsets.begin(), batch.a_offsets.end(), first));
      for (int64_t at = first; at < end; ++at) {
        if (!usable_box(batch.a[at])) refuse_box("a", at);
      }
      const auto row = batch.row(first);
      visit(first, end - first, row, corners.data() + row.first, pitch);
    }
  });
}

}  // namespace

template <class T> void box_iou(Run& run, const BoxBatch<T>& batch, Span<T> tables) {
  const auto iou_row = kernels().of<T>().iou_row;
  for_each_run(run, batch, [&](int64_t first, int64_t count, auto row, const T* corners, int64_t pitch) {
    for (int64_t at = 0; at < count; ++at) {
      iou_row(batch.a[first + at], corners, pitch, row.count, batch.pixel,
              tables.data + row.table_offset + at * row.count);
    }
  });
}

template <class T> void best_boxes(Run& run, const BoxBatch<T>& batch, Span<int64_t> best, Span<T> overlaps) {
  const auto best_of_rows = kernels().of<T>().best_of_rows;
  for_each_run(run, batch, [&](int64_t first, int64_t count, auto row, const T* corners, int64_t pitch) {
    best_of_rows(batch.a.slice(first, count), corners, pitch, row.count, batch.pixel, batch.matlab, &best[first],
                 &overlaps[first]);
  });
}

template void box_iou(Run&, const BoxBatch<float>&, Span<float>);
template void box_iou(Run&, const BoxBatch<double>&, Span<double>);
template void best_boxes(Run&, const BoxBatch<float>&, Span<int64_t>, Span<float>);
template void best_boxes(Run&, const BoxBatch<double>&, Span<int64_t>, Span<double>);

}  // namespace ffe
