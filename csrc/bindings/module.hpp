#pragma once

#include "bindings/arrays.hpp"

namespace ffe {

// Both modules have these.
void bind_errors();
void bind_similarity(py::module_& module);
void bind_search(py::module_& module);
void bind_boxes(py::module_& module);

// Only _core has these.
void bind_checksums(py::module_& module);
void bind_curves(py::module_& module);
void bind_detections(py::module_& module);
void bind_distances(py::module_& module);
void bind_files(py::module_& module);
void bind_pictures(py::module_& module);
void bind_resampling(py::module_& module);
void bind_tables(py::module_& module);

}  // namespace ffe
