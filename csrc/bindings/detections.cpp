#include "bindings/module.hpp"
#include "cpu/box_files.hpp"
#include "cpu/coco.hpp"
#include "cpu/kernels.hpp"
#include "cpu/matches.hpp"
#include "cpu/regions.hpp"

namespace ffe {
namespace {

template <class T> Span<T> span_of(py::array_t<T>& array) { return {array.mutable_data(), array.size()}; }

// A shortcut for two small plain arrays, where the general path's own checks would be most of the time.
// None leaves the call, and any message, to that path.
template <class T> py::object small_iou(py::handle a_object, py::handle b_object, T pixel) {
  using Boxes = py::array_t<T, py::array::c_style>;
  constexpr int64_t kMostCells = 1 << 16, kMostBoxes = 1024;
  Span<const Box<T>> sides[2];
  for (int side = 0; side < 2; ++side) {
    const py::handle object = side ? b_object : a_object;
    if (std::strcmp(Py_TYPE(object.ptr())->tp_name, "numpy.ndarray") != 0 || !py::isinstance<Boxes>(object))
      return py::none();
    const auto boxes = py::reinterpret_borrow<Boxes>(object);
    if (boxes.ndim() != 2 || boxes.shape(1) != 4 || boxes.shape(0) > kMostBoxes ||
        !is_aligned<T>(boxes.py::array::data()))
      return py::none();
    sides[side] = {reinterpret_cast<const Box<T>*>(boxes.data()), boxes.shape(0)};
    if (!std::all_of(sides[side].begin(), sides[side].end(), usable_box<T>)) return py::none();
  }
  const Span<const Box<T>> a = sides[0], b = sides[1];
  if (a.size * b.size > kMostCells) return py::none();
  py::array_t<T> table({a.size, b.size});
  T corners[4 * kMostBoxes];
  spread_corners(b, b.size, corners);
  const auto iou_row = kernels().of<T>().iou_row;
  for (int64_t row = 0; row < a.size; ++row)
    iou_row(a[row], corners, b.size, b.size, pixel, table.mutable_data() + row * b.size);
  return table;
}

py::tuple read_boxes(py::handle context, std::vector<std::string> paths, bool class_first, bool scored, bool score_last,
                     py::function as_utf8) {
  Call call(context);
  const auto read_in_python = [&](const std::string& path) {
    const py::gil_scoped_acquire held;
    return as_utf8(py::bytes(path)).cast<std::string>();
  };
  const BoxFiles files{std::move(paths), class_first, scored, score_last, read_in_python};
  const std::vector<int64_t> sizes = call.compute([&] { return file_sizes(call.run, files); });
  // Pages past the last row are never touched, so they cost no memory.
  const int64_t room = most_box_rows(sizes);
  py::array_t<double> boxes({room, int64_t{4}}), scores(scored ? room : 0), classes(class_first ? room : 0);
  BoxRows rows{span_of(boxes), span_of(scores), span_of(classes), {}, {}, {}};
  call.compute([&] { read_box_files(call.run, files, sizes, rows); });
  py::list names;
  for (const auto& name : rows.names) names.append(name ? py::object(py::bytes(*name)) : py::none());
  const py::slice filled(0, rows.offsets.back(), 1);
  return py::make_tuple(boxes[filled], scores[filled], classes[filled], to_numpy(rows.offsets), names,
                        to_numpy(rows.widths));
}

SizedBoxes sized_boxes(Call& call, py::handle sized) {
  const auto offsets = call.offsets(sized.attr("offsets"));
  const int64_t count = offsets[offsets.size - 1];
  const auto corners = call.host_span<const double>(sized.attr("corners"), 4 * count);
  const Span<const Box<double>> boxes{reinterpret_cast<const Box<double>*>(corners.data), count};
  return {boxes, call.host_span<const double>(sized.attr("areas"), count), offsets};
}

py::array coco_outcomes(py::handle context, py::handle detections, py::handle faces, py::handle kinds,
                        py::handle levels, py::handle ranges) {
  Call call(context);
  const auto bounds = call.host_span<const double>(ranges);
  const SizedBoxes labelled = sized_boxes(call, faces);
  const CocoTask task{sized_boxes(call, detections),
                      labelled,
                      call.host_span<const uint8_t>(kinds, labelled.boxes.size),
                      call.host_span<const double>(levels),
                      {reinterpret_cast<const AreaRange*>(bounds.data), bounds.size / 2}};
  require(task.detections.offsets.size == labelled.offsets.size, "detections and faces must cover the same images");
  require(task.levels.size > 0, "there must be a level of overlap");
  py::array_t<int8_t> outcomes({task.ranges.size, task.levels.size, task.detections.boxes.size});
  call.compute([&, out = span_of(outcomes)] { match_as_coco(call.run, task, out); });
  return outcomes;
}

Regions regions_of(Call& call, py::handle regions) {
  Regions found{call.host_span<const double>(regions.attr("values")), call.offsets(regions.attr("offsets")),
                regions.attr("are_ellipses").cast<bool>()};
  require(found.values.size == found.width() * found.offsets[found.offsets.size - 1], "the regions are incomplete");
  const auto is_usable = [](double value) { return std::abs(value) <= 1e12; };
  require(std::all_of(found.values.begin(), found.values.end(), is_usable), "a region is NaN or too large");
  return found;
}

py::tuple region_gains(py::handle context, py::handle detections, py::handle faces, py::handle image_sizes) {
  Call call(context);
  const Regions detected = regions_of(call, detections), labelled = regions_of(call, faces);
  require(detected.offsets.size == labelled.offsets.size, "detections and faces must cover the same images");
  const auto sizes = call.host_span<const int64_t>(image_sizes, 2 * (labelled.offsets.size - 1));
  py::array_t<int32_t> hits(detected.offsets[detected.offsets.size - 1]);
  py::array_t<double> overlaps(hits.size());
  call.compute([&, hit_gains = span_of(hits), overlap_gains = span_of(overlaps)] {
    match_regions(call.run, detected, labelled, sizes, hit_gains, overlap_gains);
  });
  return py::make_tuple(hits, overlaps);
}

}  // namespace

void bind_detections(py::module_& module) {
  module.def("small_iou", [](py::handle a, py::handle b, py::object plus_one) {
    const bool pixel = py::bool_(plus_one);
    const py::object table = small_iou<double>(a, b, pixel);
    return table.is_none() ? small_iou<float>(a, b, pixel) : table;
  });
  module.def("read_box_files", read_boxes);
  module.def("coco_outcomes", coco_outcomes);
  module.def("region_gains", region_gains);
  module.def("claim_faces", [](py::handle context, py::handle offsets, py::handle face_offsets, py::handle best,
                               py::handle overlaps, py::handle scores, double least_overlap) {
    Call call(context);
    const auto rows = call.offsets(offsets), face_rows = call.offsets(face_offsets);
    require(rows.size == face_rows.size, "detections and faces must cover the same images");
    const int64_t count = rows[rows.size - 1];
    const BestFaces found{rows, face_rows, call.span<const int64_t>(best, count),
                          call.span<const double>(overlaps, count), call.span<const double>(scores, count)};
    py::array_t<int32_t> faces(count), finders(face_rows[face_rows.size - 1]);
    call.compute([&, out = span_of(faces), claims = span_of(finders)] {
      claim_faces(call.run, found, least_overlap, out, claims);
    });
    return py::make_tuple(faces, finders);
  });
  module.def("bin_scores", [](py::handle context, py::handle values, py::handle hit_faces, py::handle face_subsets,
                              double low, double high, bool matlab) {
    Call call(context);
    const auto scores = call.span<const double>(values);
    const auto faces = call.span<const int32_t>(hit_faces, scores.size);
    const auto subsets = call.span<const uint8_t>(face_subsets);
    py::array_t<int64_t> counts({kMissKind + 1, kScoreBins});
    py::array_t<double> lowest(kScoreBins);
    call.compute([&, out = span_of(counts), least = span_of(lowest)] {
      bin_scores(call.run, scores, faces, subsets, {low, high, matlab}, out, least);
    });
    return py::make_tuple(counts, lowest);
  });
}

}  // namespace ffe
