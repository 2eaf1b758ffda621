#include "bindings/module.hpp"

namespace ffe {
namespace {

// `object` is a fastfaceeval.metrics.search.Comparison.
Comparison read_comparison(Call& call, py::handle object) {
  Comparison comparison{call.matrix(object.attr("rows")), call.matrix(object.attr("columns")), {}};
  const Matrix &rows = comparison.rows, &columns = comparison.columns;
  require(rows.dim == columns.dim, rows.name, " has ", rows.dim, " dimensions but ", columns.name, " has ",
          columns.dim);
  comparison.filter.upper_triangle = object.attr("upper_triangle").cast<bool>();
  comparison.euclidean = object.attr("euclidean").cast<bool>();
  require(!comparison.euclidean || !kReadsDeviceMemory, "the Euclidean metric runs only on the CPU");
  if (!object.attr("row_labels").is_none()) {
    comparison.filter.row_labels = call.span<const int32_t>(object.attr("row_labels"), rows.rows);
    comparison.filter.column_labels = call.span<const int32_t>(object.attr("column_labels"), columns.rows);
  }
  return comparison;
}

template <class Collector> py::tuple collect(py::handle context, py::handle object, Collector&& reducer) {
  Call call(context);
  const Comparison comparison = read_comparison(call, object);
  const std::vector<Hit> hits = call.compute([&] {
    reduce(call.run, comparison, reducer);
    return reducer.finish();
  });
  const auto field = [&]<class T, class Member>(T, Member Hit::* member) {
    py::array_t<T> values(std::ssize(hits));
    std::transform(hits.begin(), hits.end(), values.mutable_data(), [&](const Hit& hit) { return hit.*member; });
    return values;
  };
  return py::make_tuple(field(int64_t{}, &Hit::row), field(int64_t{}, &Hit::column), field(float{}, &Hit::score));
}

}  // namespace

void bind_search(py::module_& module) {
  module.def("top_k", [](py::handle context, py::handle object, int64_t k, py::handle scores, py::handle indices) {
    Call call(context);
    const Comparison comparison = read_comparison(call, object);
    require(k >= 1 && k <= comparison.columns.rows, "k must be from 1 to the size of the gallery");
    const auto best_scores = call.span<float>(scores, comparison.rows.rows * k);
    const auto best_indices = call.span<int64_t>(indices, best_scores.size);
    call.compute([&] { top_k(call.run, comparison, k, best_scores, best_indices); });
  });
  module.def("pairs_in_range", [](py::handle context, py::handle object, float threshold, int64_t most) {
    return collect(context, object, RangeReducer(threshold, most));
  });
  module.def("best_pairs", [](py::handle context, py::handle object, int64_t count, float floor) {
    require(count >= 1, "count must be at least 1");
    return collect(context, object, BestPairsReducer(count, floor));
  });
  module.def("count_scores", [](py::handle context, py::handle object, py::handle thresholds, py::handle out) {
    Call call(context);
    const Comparison comparison = read_comparison(call, object);
    const auto bounds = call.host_span<const float>(thresholds);
    require(bounds.size > 0 && std::is_sorted(bounds.begin(), bounds.end()) &&
                std::none_of(bounds.begin(), bounds.end(), [](float bound) { return std::isnan(bound); }),
            "thresholds must ascend");
    const auto counts = call.span<int64_t>(out, bounds.size);
    call.compute([&] { count_scores(call.run, comparison, bounds, counts); });
  });
  module.def("rank_mates", [](py::handle context, py::handle object, py::handle mate_offsets, py::handle mate_scores,
                              py::handle mates, py::handle ahead, py::handle best_impostor) {
    Call call(context);
    const Comparison comparison = read_comparison(call, object);
    const auto offsets = call.offsets(mate_offsets);
    const int64_t rows = comparison.rows.rows, count = offsets[offsets.size - 1];
    require(offsets.size == rows + 1, "each probe needs its offset");
    const MateRanks ranks{offsets, call.span<const float>(mate_scores, count), call.span<const int32_t>(mates, count),
                          call.span<int64_t>(ahead, count), call.span<float>(best_impostor, rows)};
    call.compute([&] { rank_mates(call.run, comparison, ranks); });
  });
}

}  // namespace ffe
