#include "bindings/arrays.hpp"

#include "bindings/dlpack.hpp"

namespace ffe {

Call::Call(py::handle context) {
  run.threads = context.attr("threads").cast<int>();
  require(run.threads >= 1 && run.threads <= 4096, "threads must be from 1 to 4096");
  run.gpu = context.attr("gpu").cast<int>();
  run.gpu_memory = context.attr("gpu_memory").cast<int64_t>();
  run.on_tick = [context](double done) {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    context.attr("tick")(done);
  };
}

int64_t Call::Array::size() const {
  int64_t size = 1;
  for (const int64_t extent : shape) size *= extent;
  return size;
}

bool Call::Array::contiguous() const {
  int64_t expected = item_size;
  for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != expected) return size() == 0;
  }
  return true;
}

Call::Array Call::view(py::handle object, bool writable) {
  if (!py::isinstance<py::array>(object)) return view_device(object);
  const auto array = py::reinterpret_borrow<py::array>(object);
  require(!writable || array.writeable(), "an output array is read-only");
  require(array.dtype().byteorder() != '>', "an array is big-endian");
  owners_.push_back(array);
  const char kind = array.dtype().kind();
  return {static_cast<char*>(const_cast<void*>(array.data())),
          kind == 'b' ? 'u' : kind,
          array.itemsize(),
          {array.shape(), array.shape() + array.ndim()},
          {array.strides(), array.strides() + array.ndim()}};
}

Call::Array Call::view_device(py::handle object) {
  require(kReadsDeviceMemory && py::hasattr(object, "__dlpack__"), "expected a NumPy array");
  // The capsule stays unconsumed, so it lets go of the tensor when it is dropped.
  owners_.push_back(py::module_::import("fastfaceeval.arrays").attr("export_tensor")(object));
  const auto* tensor = static_cast<const dlpack::Tensor*>(PyCapsule_GetPointer(owners_.back().ptr(), "dltensor"));
  if (!tensor) throw py::error_already_set();
  require((tensor->device_type == dlpack::kCuda || tensor->device_type == dlpack::kCudaManaged) &&
              tensor->device_id == run.gpu && tensor->lanes == 1,
          "a tensor is not on cuda:", run.gpu);
  Array array{static_cast<char*>(tensor->data) + tensor->byte_offset,
              0,
              tensor->bits / 8,
              {tensor->shape, tensor->shape + tensor->ndim},
              std::vector<int64_t>(tensor->ndim),
              true};
  const uint8_t code = tensor->type_code;
  if (code == dlpack::kFloat) array.kind = 'f';
  if (code == dlpack::kBfloat) array.kind = 'b';
  if (code == dlpack::kInt) array.kind = 'i';
  if (code == dlpack::kUnsigned || code == dlpack::kBool) array.kind = 'u';
  for (int64_t axis = tensor->ndim, packed = 1; axis-- > 0; packed *= tensor->shape[axis]) {
    array.strides[axis] = (tensor->strides ? tensor->strides[axis] : packed) * array.item_size;
  }
  return array;
}

Span<const int64_t> Call::offsets(py::handle object) {
  const auto values = host_span<const int64_t>(object);
  require(values.size > 0 && values[0] == 0 && std::is_sorted(values.begin(), values.end()),
          "offsets must rise from 0");
  require(values[values.size - 1] <= kMaxRows, "more than ", kMaxRows, " rows");
  return values;
}

Matrix Call::matrix(py::handle vectors, bool may_be_in_file) {
  const py::object values = vectors.attr("values");
  Matrix matrix;
  Array array;
  if (may_be_in_file && py::hasattr(values, "descriptor")) {
    const py::dtype dtype = values.attr("dtype");
    array = {nullptr, dtype.kind(), dtype.itemsize(), values.attr("shape").cast<std::vector<int64_t>>(), {}};
    matrix.file = values.attr("descriptor").cast<int>();
    matrix.offset = values.attr("offset").cast<int64_t>();
    require(matrix.file >= 0, "the file is closed");
    if (const py::object remainders = values.attr("remainders"); !remainders.is_none()) {
      matrix.remainders = host_span<uint32_t>(remainders, array.shape.at(0)).data;
    }
  } else {
    array = view(values, false);
  }
  owners_.push_back(vectors.attr("name").attr("encode")("utf-8", "replace"));
  matrix.name = PyBytes_AsString(owners_.back().ptr());
  require(array.shape.size() == 2 && (array.kind == 'f' || array.kind == 'b') &&
              (array.item_size == 2 || array.item_size == 4 || array.item_size == 8),
          matrix.name, ": expected a matrix of floats");
  matrix.data = array.data;
  matrix.rows = array.shape[0];
  matrix.dim = array.shape[1];
  matrix.on_device = array.on_device;
  matrix.dtype = array.kind == 'b'      ? Dtype::bfloat16
                 : array.item_size == 2 ? Dtype::float16
                 : array.item_size == 4 ? Dtype::float32
                                        : Dtype::float64;
  require(matrix.dim >= 1 && matrix.dim <= kMaxDimensions, matrix.name, ": vectors need 1 to ", kMaxDimensions,
          " dimensions, not ", matrix.dim);
  require(matrix.rows >= 0 && matrix.rows <= kMaxRows, matrix.name, ": more than ", kMaxRows, " rows");
  matrix.stride = matrix.file < 0 ? array.strides[0] : matrix.row_bytes();
  require(matrix.file >= 0 || array.size() == 0 || matrix.dim == 1 || array.strides[1] == array.item_size, matrix.name,
          ": each row must be contiguous");
  return matrix;
}

}  // namespace ffe
