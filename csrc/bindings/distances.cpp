#include "cpu/distances.hpp"

#include "bindings/module.hpp"

namespace ffe {

void bind_distances(py::module_& module) {
  module.def("fused_distances", [](py::handle context, py::list vectors, const std::string& fusion, py::handle listed,
                                   py::handle distances_out, py::handle lengths_out) {
    Call call(context);
    std::vector<Matrix> views;
    for (const py::handle view : vectors) views.push_back(call.matrix(view));
    const auto distances = call.host_span<double>(distances_out);
    const auto rows = call.host_span<const int64_t>(listed, 2 * distances.size);
    const auto lengths = call.host_span<double>(lengths_out, rows.size);
    const Fusion kind = fusion == "sum" ? Fusion::sum : fusion == "join" ? Fusion::join : Fusion::join_units;
    call.compute([&] { fused_distances(call.run, views, kind, rows, distances, lengths); });
  });
  module.def("euclidean_scores",
             [](py::handle context, py::handle vectors, py::handle left, py::handle right, py::handle out) {
               Call call(context);
               const Matrix matrix = call.matrix(vectors);
               const auto scores = call.host_span<float>(out);
               const PairList<int64_t> pairs{call.host_span<const int64_t>(left, scores.size),
                                             call.host_span<const int64_t>(right, scores.size)};
               call.compute([&] { euclidean_scores(call.run, matrix, pairs, scores); });
             });
}

}  // namespace ffe
