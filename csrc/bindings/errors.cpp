#include "bindings/module.hpp"

namespace ffe {

void bind_errors() {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](const char* name, const std::exception& error) {
      // A message may quote a file name that is not UTF-8.
      py::set_error(py::module_::import("fastfaceeval.errors").attr(name),
                    py::bytes(error.what()).attr("decode")("utf-8", "replace"));
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      raise("InputError", error);
    } catch (const DeviceMemoryError& error) {
      raise("DeviceMemoryError", error);
    } catch (const DeviceError& error) {
      raise("DeviceError", error);
    }
  });
}

}  // namespace ffe
