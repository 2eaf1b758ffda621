#include "cpu/pictures.hpp"

#include "bindings/module.hpp"

namespace ffe {
namespace {

using Triple = std::array<float, 3>;
template <class T> using Array = py::array_t<T, py::array::c_style>;

Picture picture_of(const Array<uint32_t>& pixels) {
  require(pixels.ndim() == 2 && pixels.size() > 0 && pixels.size() <= INT32_MAX && is_aligned<uint32_t>(pixels.data()),
          "a picture has the wrong shape");
  return {pixels.data(), static_cast<int32_t>(pixels.shape(1)), static_cast<int32_t>(pixels.shape(0))};
}

Array<uint32_t> resize(Array<uint32_t> pixels, int width, int height) {
  const Picture picture = picture_of(pixels);
  require(width > 0 && height > 0 && int64_t{width} * height <= INT32_MAX, "a picture has the wrong shape");
  Array<uint32_t> resized({height, width});
  uint32_t* const target = resized.mutable_data();
  {
    const py::gil_scoped_release released;
    resize_linear(picture, width, height, target);
  }
  return resized;
}

void warp(Array<uint32_t> pixels, Affine map, Array<uint32_t> warped) {
  const Picture picture = picture_of(pixels), frame = picture_of(warped);
  uint32_t* const target = warped.mutable_data();
  const py::gil_scoped_release released;
  warp_picture(picture, map, frame.width, frame.height, target);
}

// `inputs` takes, for each picture, the plain input, and the mirrored one if it has room for two.
void prepare(std::vector<Array<uint32_t>> pixels, std::vector<Affine> maps, bool bgr, bool channels_last, Triple mean,
             Triple deviation, Array<float> inputs) {
  require(inputs.ndim() == 5 && inputs.shape(0) == std::ssize(pixels) && maps.size() == pixels.size() &&
              (inputs.shape(1) == 1 || inputs.shape(1) == 2) && inputs.shape(channels_last ? 4 : 2) == 3,
          "a network's input has the wrong shape");
  const int64_t views = inputs.shape(1);
  const int64_t height = inputs.shape(3 - channels_last), width = inputs.shape(4 - channels_last);
  const int64_t values = 3 * height * width;
  require(values <= INT32_MAX, "a network's input is too large");
  std::vector<Picture> pictures;
  for (const auto& one : pixels) pictures.push_back(picture_of(one));
  const InputFormat format{bgr, channels_last, {mean[0], mean[1], mean[2]}, {deviation[0], deviation[1], deviation[2]}};
  float* plain = inputs.mutable_data();
  const py::gil_scoped_release released;
  for (size_t at = 0; at < pictures.size(); ++at, plain += views * values) {
    prepare_input(pictures[at], maps[at], width, height, format, plain, views == 2 ? plain + values : nullptr);
  }
}

// The start of the Arrow C data interface's ArrowArray.
struct ArrowArray {
  int64_t length, null_count, offset, buffer_count, child_count;
  const void** buffers;
  ArrowArray** children;
};

// A view of a Pillow image's own memory, which it exports as lists of four bytes.
Array<uint32_t> borrow_pixels(py::capsule exported, int64_t height, int64_t width) {
  require(exported.name() && std::strcmp(exported.name(), "arrow_array") == 0, "expected an Arrow array");
  const auto* pixels = exported.get_pointer<ArrowArray>();
  const ArrowArray* bytes = pixels->child_count == 1 ? pixels->children[0] : nullptr;
  require(bytes && bytes->buffer_count == 2 && pixels->offset == 0 && bytes->offset == 0 &&
              pixels->length == height * width && bytes->length == 4 * pixels->length,
          "expected four bytes for each pixel");
  return Array<uint32_t>({height, width}, static_cast<const uint32_t*>(bytes->buffers[1]), exported);
}

py::array_t<int64_t> suppress(Array<float> boxes, float most_overlap, bool plus_one) {
  require(boxes.ndim() == 2 && boxes.shape(1) == 4, "boxes must have four columns");
  const Span<const Box<float>> listed{reinterpret_cast<const Box<float>*>(boxes.data()), boxes.shape(0)};
  std::vector<int64_t> kept;
  {
    const py::gil_scoped_release released;
    kept = suppress_overlaps(listed, most_overlap, plus_one);
  }
  return to_numpy(kept);
}

}  // namespace

void bind_pictures(py::module_& module) {
  module.def("prepare_inputs", prepare, py::arg().noconvert(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg().noconvert());
  module.def("warp_picture", warp, py::arg().noconvert(), py::arg(), py::arg().noconvert());
  module.def("resize_linear", resize, py::arg().noconvert(), py::arg(), py::arg());
  module.def("borrow_pixels", borrow_pixels);
  module.def("suppress_overlaps", suppress);
}

}  // namespace ffe
