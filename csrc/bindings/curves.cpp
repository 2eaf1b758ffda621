#include "cpu/curves.hpp"

#include "bindings/module.hpp"

namespace ffe {
namespace {

using Grid = std::tuple<double, double, int32_t>;

// Calls work(call, scores) in the scores' precision.
template <class Work> int64_t with_scores(py::handle context, py::handle scores, Work work) {
  Call call(context);
  const auto run = [&]<class T>(Span<const T> values) {
    require(values.size <= kMaxRows, "more than ", kMaxRows, " scores");
    return work(call, values);
  };
  return call.holds<float>(scores) ? run(call.span<const float>(scores)) : run(call.span<const double>(scores));
}

template <class T> CellGrid<T> read_grid(Grid grid) {
  const auto [low, scale, cells] = grid;
  require(cells >= 1 && cells <= 1 << 24, "a grid needs 1 to 2^24 cells");
  return {static_cast<T>(low), static_cast<T>(scale), cells};
}

// `rows` is three arrays of `size` numbers.
CountTable read_table(Call& call, py::sequence rows, int64_t size) {
  const auto column = [&](int index) { return call.span<double>(rows[index], size).data; };
  return {column(0), column(1), column(2), size};
}

}  // namespace

void bind_curves(py::module_& module) {
  module.def("split_scores", [](py::handle context, py::handle values, py::handle labels, py::handle out) {
    return with_scores(context, values, [&]<class T>(Call& call, Span<const T> scores) {
      const auto classes = call.span<const std::int8_t>(labels, scores.size);
      const auto parted = call.span<T>(out, scores.size);
      return call.compute([&] { return split_scores(call.run, scores, classes, parted); });
    });
  });
  module.def("find_cells", [](py::handle context, py::handle values, Grid grid, py::handle out) {
    with_scores(context, values, [&]<class T>(Call& call, Span<const T> scores) {
      const CellGrid<T> cells = read_grid<T>(grid);
      std::transform(scores.begin(), scores.end(), call.span<int32_t>(out, scores.size).data,
                     [&](T score) { return cells.cell(score); });
      return scores.size;
    });
  });
  module.def("sift_scores", [](py::handle context, py::handle values, Grid grid, py::handle wanted_cells,
                               py::handle counts_out, py::handle picked_out) {
    return with_scores(context, values, [&]<class T>(Call& call, Span<const T> scores) {
      const CellGrid<T> cells = read_grid<T>(grid);
      const auto wanted = call.span<const std::int8_t>(wanted_cells, cells.cells);
      const auto counts = counts_out.is_none() ? Span<int64_t>{} : call.span<int64_t>(counts_out, cells.cells);
      const auto picked = call.span<T>(picked_out, scores.size);
      return call.compute([&] { return sift_scores(call.run, scores, cells, wanted, counts, picked); });
    });
  });
  module.def("tabulate", [](py::handle context, py::handle genuine_scores, py::handle impostor_scores,
                            bool corners_only, py::sequence out) {
    return with_scores(context, genuine_scores, [&]<class T>(Call& call, Span<const T> genuine) {
      const auto impostor = call.span<const T>(impostor_scores);
      CountTable table = read_table(call, out, genuine.size + impostor.size + 2);
      call.compute([&] { tabulate(call.run, genuine, impostor, corners_only, table); });
      return table.rows;
    });
  });
  module.def("keep_corners", [](py::handle context, py::sequence rows) {
    Call call(context);
    CountTable table = read_table(call, rows, py::len(rows[0]));
    call.compute([&] { keep_corners(table); });
    return table.rows;
  });
  module.def("doubled_wins", [](py::handle context, py::handle genuine_scores, py::handle impostor_scores) {
    return with_scores(context, genuine_scores, [&]<class T>(Call& call, Span<const T> genuine) {
      const auto impostor = call.span<const T>(impostor_scores);
      return call.compute([&] { return doubled_wins(call.run, genuine, impostor); });
    });
  });
}

}  // namespace ffe
