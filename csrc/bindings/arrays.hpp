// Python arrays as views. Host arrays are NumPy's and device arrays come through
// DLPack; whatever is passed, a view never reaches outside its array.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/backend.hpp"
#include "core/errors.hpp"

namespace ffe {

namespace py = pybind11;

// The arguments of one call. It keeps them alive, so it must outlast the views that it hands out.
class Call {
 public:
  // `context` is a fastfaceeval.context.Context.
  explicit Call(py::handle context);

  Run run;

  template <class T> Span<T> span(py::handle object) {
    using Element = std::remove_const_t<T>;
    const Array array = view(object, !std::is_const_v<T>);
    require(array.holds<Element>() && array.contiguous() && is_aligned<Element>(array.data),
            "an array has the wrong type, or is not contiguous");
    return {reinterpret_cast<T*>(array.data), array.size(), array.on_device};
  }

  template <class T> Span<T> span(py::handle object, int64_t size) {
    const Span<T> values = span<T>(object);
    require(values.size == size, "an array has ", values.size, " values where ", size, " belong");
    return values;
  }

  template <class T, class... Size> Span<T> host_span(py::handle object, Size... size) {
    const Span<T> values = span<T>(object, size...);
    require(!values.on_device, "an array must be in host memory");
    return values;
  }

  // The bounds of ragged rows: rising from 0.
  Span<const int64_t> offsets(py::handle object);

  // `vectors` is a fastfaceeval.arrays.Vectors.
  Matrix matrix(py::handle vectors, bool may_be_in_file = false);

  template <class T> bool holds(py::handle object) { return view(object, false).holds<T>(); }

  // Runs the kernels on the chosen device, without the GIL.
  template <class Work> auto compute(Work work) {
    const py::gil_scoped_release released;
    const GpuScope scope(run.gpu);
    return work();
  }

 private:
  struct Array {
    char* data = nullptr;
    char kind = 0;  // 'f' float, 'b' bfloat, 'i' signed, 'u' unsigned or bool
    int64_t item_size = 0;
    std::vector<int64_t> shape, strides;
    bool on_device = false;

    int64_t size() const;
    bool contiguous() const;
    template <class T> bool holds() const {
      return item_size == sizeof(T) && (std::is_floating_point_v<T> ? kind == 'f' : kind == 'i' || kind == 'u');
    }
  };

  Array view(py::handle object, bool writable);
  Array view_device(py::handle object);

  std::vector<py::object> owners_;
};

template <class T> py::array_t<T> to_numpy(const std::vector<T>& values) {
  return py::array_t<T>(std::ssize(values), values.data());
}

}  // namespace ffe
