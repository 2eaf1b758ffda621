#include "bindings/module.hpp"
#include "cuda/device.hpp"
#include "cuda/ranking.hpp"

namespace ffe {
namespace {

template <class T> void bind_ranking(py::module_& module, const char* name) {
  using Ranking = DeviceRanking<T>;
  using Counts = py::array_t<int64_t, py::array::c_style>;
  using Scores = py::array_t<T, py::array::c_style>;
  py::class_<Ranking>(module, name, py::module_local())
      .def(py::init([](py::handle context, py::handle values, py::handle classes) {
        Call call(context);
        const auto scores = call.span<const T>(values);
        require(scores.size <= kMaxRows, "more than ", kMaxRows, " scores");
        const auto labels = call.span<const std::int8_t>(classes, scores.size);
        return call.compute([&] { return std::make_unique<Ranking>(call.run.gpu, scores, labels); });
      }))
      .def_property_readonly("genuine", [](const Ranking& self) { return self.size(true); })
      .def_property_readonly("impostor", [](const Ranking& self) { return self.size(false); })
      .def("doubled_wins", &Ranking::doubled_wins)
      .def("count",
           [](const Ranking& self, const Scores& thresholds) {
             Counts counts({py::ssize_t{4}, thresholds.size()});
             self.count({thresholds.data(), thresholds.size()}, {counts.mutable_data(), counts.size()});
             return counts;
           })
      .def("at_ranks", [](const Ranking& self, bool genuine, const Counts& ranks) {
        Scores scores(ranks.size());
        Counts counts({py::ssize_t{4}, ranks.size()});
        self.at_ranks(genuine, {ranks.data(), ranks.size()}, {scores.mutable_data(), scores.size()},
                      {counts.mutable_data(), counts.size()});
        return py::make_tuple(scores, counts);
      });
}

}  // namespace
}  // namespace ffe

PYBIND11_MODULE(_cuda, module) {
  using namespace ffe;
  bind_errors();
  bind_similarity(module);
  bind_search(module);
  bind_boxes(module);
  bind_ranking<float>(module, "Ranking32");
  bind_ranking<double>(module, "Ranking64");
  module.def("gpu_name", gpu_name, py::call_guard<py::gil_scoped_release>());
}
