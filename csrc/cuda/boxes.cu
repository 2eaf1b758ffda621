#include "core/backend.hpp"
#include "core/checks.hpp"
#include "cuda/runtime.cuh"

namespace ffe {
namespace {

constexpr int64_t kSegment = 1024;  // table entries for each warp

template <class T> __global__ void inspect_kernel(Span<const Box<T>> boxes, Counter* fault) {
  const int64_t index = thread_index();
  if (index < boxes.size && !usable_box(boxes[index])) atomicMin(fault, static_cast<Counter>(index));
}

template <class T> __global__ void iou_kernel(BoxBatch<T> batch, int64_t segments, T* __restrict__ tables) {
  const int64_t index = warp_index() / segments, first = warp_index() % segments * kSegment;
  if (index >= batch.a.size) return;
  const auto row = batch.row(index);
  const Box<T> box = batch.a[index];
  const int count = static_cast<int>(lesser(kSegment, row.count - first));
  for (int other = lane_index(); other < count; other += kWarp) {
    tables[row.table_offset + first + other] = iou(box, batch.b[row.first + first + other], batch.pixel);
  }
}

template <class T> __global__ void best_kernel(BoxBatch<T> batch, int64_t* best, T* overlaps) {
  const int64_t index = thread_index();
  if (index >= batch.a.size) return;
  const auto row = batch.row(index);
  BestBox<T> found{row.count > 0 ? 0 : -1};
  for (int64_t other = 0; other < row.count; ++other) {
    found.offer(other, batch.a[index], batch.b[row.first + other], batch.pixel, batch.matlab);
  }
  best[index] = found.index, overlaps[index] = found.overlap;
}

template <class T> class StagedBatch {
 public:
  explicit StagedBatch(const BoxBatch<T>& batch)
      : a_(batch.a),
        b_(batch.b),
        a_offsets_(batch.a_offsets),
        b_offsets_(batch.b_offsets),
        table_offsets_(batch.table_offsets),
        pixel_(batch.pixel),
        matlab_(batch.matlab) {
    const DeviceArray<Counter> faults(2, 0xff);
    launch(inspect_kernel<T>, batch.a.size, a_.span(), faults.data());
    launch(inspect_kernel<T>, batch.b.size, b_.span(), faults.data() + 1);
    Counter found[2];
    copy(found, faults.data(), 2);
    if (found[0] != kNoFault) refuse_box("a", static_cast<int64_t>(found[0]));
    if (found[1] != kNoFault) refuse_box("b", static_cast<int64_t>(found[1]));
  }

  BoxBatch<T> view() const {
    return {a_.span(), b_.span(), a_offsets_.span(), b_offsets_.span(), table_offsets_.span(), pixel_, matlab_};
  }

 private:
  Staged<const Box<T>> a_, b_;
  Staged<const int64_t> a_offsets_, b_offsets_, table_offsets_;
  T pixel_;
  bool matlab_;
};

}  // namespace

template <class T> void box_iou(Run&, const BoxBatch<T>& batch, Span<T> out) {
  const StagedBatch<T> staged(batch);
  const Staged tables(out);
  int64_t widest = 0;
  for (int64_t image = 1; image < batch.b_offsets.size; ++image) {
    widest = std::max(widest, batch.b_offsets[image] - batch.b_offsets[image - 1]);
  }
  const int64_t segments = ceil_div(widest, kSegment);
  launch(iou_kernel<T>, batch.a.size * segments * kWarp, staged.view(), segments, tables.data());
  tables.deliver();
}

template <class T> void best_boxes(Run&, const BoxBatch<T>& batch, Span<int64_t> best_out, Span<T> overlaps_out) {
  const StagedBatch<T> staged(batch);
  const Staged best(best_out);
  const Staged overlaps(overlaps_out);
  launch(best_kernel<T>, batch.a.size, staged.view(), best.data(), overlaps.data());
  best.deliver();
  overlaps.deliver();
}

template void box_iou(Run&, const BoxBatch<float>&, Span<float>);
template void box_iou(Run&, const BoxBatch<double>&, Span<double>);
template void best_boxes(Run&, const BoxBatch<float>&, Span<int64_t>, Span<float>);
template void best_boxes(Run&, const BoxBatch<double>&, Span<int64_t>, Span<double>);

}  // namespace ffe
