#include "bindings/module.hpp"

namespace ffe {
namespace {

template <class T> Span<const Box<T>> read_boxes(Call& call, py::handle boxes, Span<const int64_t> offsets) {
  const auto corners = call.span<const T>(boxes, 4 * offsets[offsets.size - 1]);
  return {reinterpret_cast<const Box<T>*>(corners.data), corners.size / 4, corners.on_device};
}

// Calls work(call, batch) in the boxes' precision. `object` is a fastfaceeval.metrics.boxes.BoxBatch.
template <class Work> void with_batch(py::handle context, py::handle object, Work work) {
  Call call(context);
  const auto a_offsets = call.offsets(object.attr("a_offsets")), b_offsets = call.offsets(object.attr("b_offsets"));
  require(a_offsets.size == b_offsets.size, "a and b must cover the same images");
  const auto run = [&]<class T>(T) {
    const auto a = read_boxes<T>(call, object.attr("a"), a_offsets),
               b = read_boxes<T>(call, object.attr("b"), b_offsets);
    std::vector<int64_t> tables(a_offsets.size);
    for (int64_t end = 1; end < a_offsets.size; ++end) {
      tables[end] = tables[end - 1] + (a_offsets[end] - a_offsets[end - 1]) * (b_offsets[end] - b_offsets[end - 1]);
    }
    const T pixel = object.attr("plus_one").cast<bool>() ? 1 : 0;
    work(call,
         BoxBatch<T>{
             a, b, a_offsets, b_offsets, {tables.data(), a_offsets.size}, pixel, object.attr("matlab").cast<bool>()});
  };
  call.holds<float>(object.attr("a")) ? run(float{}) : run(double{});
}

}  // namespace

void bind_boxes(py::module_& module) {
  module.def("box_iou", [](py::handle context, py::handle object, py::handle out) {
    with_batch(context, object, [&]<class T>(Call& call, const BoxBatch<T>& batch) {
      const auto tables = call.span<T>(out, batch.table_offsets[batch.table_offsets.size - 1]);
      call.compute([&] { box_iou(call.run, batch, tables); });
    });
  });
  module.def("best_boxes", [](py::handle context, py::handle object, py::handle best_out, py::handle overlaps_out) {
    with_batch(context, object, [&]<class T>(Call& call, const BoxBatch<T>& batch) {
      const auto best = call.span<int64_t>(best_out, batch.a.size);
      const auto overlaps = call.span<T>(overlaps_out, batch.a.size);
      call.compute([&] { best_boxes(call.run, batch, best, overlaps); });
    });
  });
}

}  // namespace ffe
