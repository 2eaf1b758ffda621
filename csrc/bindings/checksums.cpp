#include "bindings/module.hpp"
#include "cpu/checksum.hpp"

namespace ffe {

void bind_checksums(py::module_& module) {
  module.def("row_remainders", [](py::handle context, py::handle vectors, py::handle out) {
    Call call(context);
    const Matrix matrix = call.matrix(vectors, true);
    require(matrix.file >= 0, matrix.name, " is not in a file");
    const auto remainders = call.host_span<uint32_t>(out, matrix.rows);
    call.compute([&] { row_remainders(call.run, matrix, remainders); });
  });
  module.def("joined_checksum", [](py::handle context, uint32_t start, py::handle remainders, int64_t row_bytes) {
    Call call(context);
    return joined_checksum(start, call.host_span<const uint32_t>(remainders), row_bytes);
  });
}

}  // namespace ffe
