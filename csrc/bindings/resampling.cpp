#include "cpu/resampling.hpp"

#include "bindings/module.hpp"

namespace ffe {

void bind_resampling(py::module_& module) {
  module.def("resampled_sums", [](py::handle context, py::handle first, py::handle second, py::handle bins,
                                  py::handle amounts, bool interaction, int64_t first_draw, py::array out) {
    Call call(context);
    require(out.ndim() == 2 && out.shape(1) > 0 && first_draw % kDrawsTogether == 0, "the sums have the wrong shape");
    const auto places = call.host_span<const int32_t>(bins);
    const Tally tally{call.host_span<const int64_t>(first, places.size),
                      call.host_span<const int64_t>(second, places.size), places,
                      call.host_span<const float>(amounts, places.size), out.shape(1)};
    const auto sums = call.host_span<double>(out);
    call.compute([&] { resampled_sums(call.run, tally, interaction, first_draw, sums); });
  });
}

}  // namespace ffe
