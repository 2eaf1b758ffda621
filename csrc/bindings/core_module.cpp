#include "bindings/module.hpp"
#include "cpu/dispatch.hpp"
#include "cpu/kernels.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace ffe;
  bind_errors();
  bind_similarity(module);
  bind_search(module);
  bind_boxes(module);
  bind_checksums(module);
  bind_curves(module);
  bind_detections(module);
  bind_distances(module);
  bind_files(module);
  bind_pictures(module);
  bind_resampling(module);
  bind_tables(module);
  module.def("instruction_set", [] { return kernels().name; });
  module.def("instruction_sets", instruction_sets);
  module.def("use_instruction_set", use_instruction_set);
}
