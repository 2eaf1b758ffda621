#include "bindings/module.hpp"

namespace ffe {
namespace {

// It keeps alive the array that it was made from, and serves no other.
struct Prepared {
  py::object vectors;
  std::unique_ptr<PreparedColumns> columns;
};

// `object` is a fastfaceeval.metrics.search.ScoreMatrix.
ScoreMatrix read_comparison(Call& call, py::handle object) {
  ScoreMatrix score_matrix{call.matrix(object.attr("rows")), call.matrix(object.attr("columns")), {}};
  const Matrix &rows = score_matrix.rows, &columns = score_matrix.columns;
  require(rows.dim == columns.dim, rows.name, " has ", rows.dim, " dimensions but ", columns.name, " has ",
          columns.dim);
  score_matrix.filter.upper_triangle = object.attr("upper_triangle").cast<bool>();
  score_matrix.euclidean = object.attr("euclidean").cast<bool>();
  require(!score_matrix.euclidean || !kReadsDeviceMemory, "the Euclidean metric runs only on the CPU");
  if (!object.attr("row_labels").is_none()) {
    score_matrix.filter.row_labels = call.span<const int32_t>(object.attr("row_labels"), rows.rows);
    score_matrix.filter.column_labels = call.span<const int32_t>(object.attr("column_labels"), columns.rows);
  }
  if (!object.attr("prepared").is_none()) {
    const auto& prepared = object.attr("prepared").cast<const Prepared&>();
    require(prepared.vectors.is(object.attr("columns")) && !score_matrix.filter.upper_triangle,
            "the columns were prepared for another search");
    score_matrix.prepared = prepared.columns.get();
  }
  return score_matrix;
}

template <class Collector> py::tuple collect(py::handle context, py::handle object, Collector&& reducer) {
  Call call(context);
  const ScoreMatrix score_matrix = read_comparison(call, object);
  const std::vector<Hit> hits = call.compute([&] {
    reduce(call.run, score_matrix, reducer);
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
  py::class_<Prepared>(module, "Prepared", py::module_local());
  module.def("prepare_columns", [](py::handle context, py::object vectors) {
    Call call(context);
    const Matrix columns = call.matrix(vectors);
    return Prepared{vectors, call.compute([&] { return prepare_columns(call.run, columns); })};
  });
  module.def("top_k", [](py::handle context, py::handle object, int64_t k, py::handle scores, py::handle indices) {
    Call call(context);
    const ScoreMatrix score_matrix = read_comparison(call, object);
    require(k >= 1 && k <= score_matrix.columns.rows, "k must be from 1 to the size of the gallery");
    const auto best_scores = call.span<float>(scores, score_matrix.rows.rows * k);
    const auto best_indices = call.span<int64_t>(indices, best_scores.size);
    call.compute([&] { top_k(call.run, score_matrix, k, best_scores, best_indices); });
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
    const ScoreMatrix score_matrix = read_comparison(call, object);
    const auto bounds = call.host_span<const float>(thresholds);
    require(bounds.size > 0 && std::is_sorted(bounds.begin(), bounds.end()) &&
                std::none_of(bounds.begin(), bounds.end(), [](float bound) { return std::isnan(bound); }),
            "thresholds must ascend");
    const auto counts = call.span<int64_t>(out, bounds.size);
    call.compute([&] { count_scores(call.run, score_matrix, bounds, counts); });
  });
  module.def("rank_mates", [](py::handle context, py::handle object, py::handle mate_offsets, py::handle mate_scores,
                              py::handle mates, py::handle ahead, py::handle best_impostor) {
    Call call(context);
    const ScoreMatrix score_matrix = read_comparison(call, object);
    const auto offsets = call.offsets(mate_offsets);
    const int64_t rows = score_matrix.rows.rows, count = offsets[offsets.size - 1];
    require(offsets.size == rows + 1, "each probe needs its offset");
    const MateRanks ranks{offsets, call.span<const float>(mate_scores, count), call.span<const int32_t>(mates, count),
                          call.span<int64_t>(ahead, count), call.span<float>(best_impostor, rows)};
    call.compute([&] { rank_mates(call.run, score_matrix, ranks); });
  });
}

}  // namespace ffe
