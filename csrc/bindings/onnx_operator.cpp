// Offers cpu/convolution.hpp to onnxruntime as the operator fastfaceeval.Winograd. The runtime loads this library
// by its path, and calls RegisterCustomOps.
#include <vector>

#include "bindings/onnx_abi.hpp"
#include "core/buffer.hpp"
#include "core/errors.hpp"
#include "cpu/kernels.hpp"

namespace ffe {
namespace {

using Sides = std::vector<int64_t>;

enum Input { kSource, kBefore, kKernel, kAfter, kAddend, kInputCount };

struct RuntimeFailure {
  onnx::Status* status;
};

void check(onnx::Status* status) {
  if (status) throw RuntimeFailure{status};
}

// No exception may cross into the runtime.
template <class Work> onnx::Status* status_of(onnx::Api api, Work work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const RuntimeFailure& failure) {
    return failure.status;
  } catch (const std::exception& error) {
    return onnx::create_status(api, onnx::kFailure, error.what());
  }
}

struct Tensor {
  Sides sides;
  float* data = nullptr;

  Tensor(onnx::Api api, onnx::Value* value) {
    onnx::Shape* found = nullptr;
    check(onnx::get_shape(api, value, &found));
    const auto release = [api](onnx::Shape* shape) { onnx::release_shape(api, shape); };
    const std::unique_ptr<onnx::Shape, decltype(release)> shape(found, release);
    size_t rank = 0;
    check(onnx::get_rank(api, shape.get(), &rank));
    sides.resize(rank);
    check(onnx::get_sides(api, shape.get(), sides.data(), rank));
    void* memory = nullptr;
    check(onnx::get_data(api, value, &memory));
    data = static_cast<float*>(memory);
  }
};

std::vector<Tensor> inputs_of(onnx::Api api, onnx::Context* context) {
  size_t count = 0;
  check(onnx::get_input_count(api, context, &count));
  std::vector<Tensor> inputs;
  for (size_t at = 0; at < count; ++at) {
    onnx::Value* value = nullptr;
    check(onnx::get_input(api, context, at, &value));
    if (value) inputs.emplace_back(api, value);
  }
  return inputs;
}

void compute(onnx::Api api, onnx::Context* context) {
  const std::vector<Tensor> given = inputs_of(api, context);
  const Sides& map = given.at(kSource).sides;
  require(map.size() == 4 && given.at(kAfter).sides.size() == 2, "a convolution's inputs have the wrong ranks");
  const int64_t inputs = map[3], outputs = given[kAfter].sides[1];
  const Sides result{map[0], map[1], map[2], outputs};
  const bool adds = given.size() > kAddend;
  const bool fits = inputs % kLanes == 0 && outputs % kLanes == 0 && given[kBefore].sides == Sides{2, inputs} &&
                    given[kKernel].sides == Sides{outputs / kLanes, inputs, 3, 3, kLanes} &&
                    given[kAfter].sides[0] == 3 && (!adds || given[kAddend].sides == result);
  require(fits, "a convolution's inputs do not fit each other");
  onnx::Value* output = nullptr;
  check(onnx::get_output(api, context, 0, result.data(), result.size(), &output));
  if (map[0] * map[1] * map[2] == 0) return;

  const Convolution layer{.images = map[0],
                          .height = map[1],
                          .width = map[2],
                          .inputs = inputs,
                          .outputs = outputs,
                          .source = given[kSource].data,
                          .before = given[kBefore].data,
                          .kernel = given[kKernel].data,
                          .after = given[kAfter].data,
                          .addend = adds ? given[kAddend].data : nullptr,
                          .result = Tensor(api, output).data};
  thread_local Buffer<float> scratch;
  kernels().convolve(layer, scratch.reserve(winograd::scratch_floats(inputs)));
}

// An operator's state is just the runtime's table of functions.
constexpr onnx::Operator kWinograd{
    .name = [](auto) { return "Winograd"; },
    .provider = [](auto) { return "CPUExecutionProvider"; },
    .input_type = [](auto, auto) { return onnx::kFloat; },
    .input_count = [](auto) -> size_t { return kInputCount; },
    .output_type = [](auto, auto) { return onnx::kFloat; },
    .output_count = [](auto) -> size_t { return 1; },
    .destroy = [](void*) {},
    .input_need = [](auto, size_t at) { return at == kAddend ? onnx::kOptional : onnx::kRequired; },
    .output_need = [](auto, auto) { return onnx::kRequired; },
    .input_memory = [](auto, auto) { return 0; },
    .create = [](auto, const void* api, auto, void** state) -> onnx::Status* {
      *state = const_cast<void*>(api);
      return nullptr;
    },
    .compute =
        [](void* state, onnx::Context* context) {
          const auto api = static_cast<onnx::Api>(state);
          return status_of(api, [&] { compute(api, context); });
        },
};

// It must outlive every session, so it is made once and kept.
onnx::Domain* new_domain(onnx::Api api) {
  onnx::Domain* domain = nullptr;
  check(onnx::create_domain(api, "fastfaceeval", &domain));
  check(onnx::add_operator(api, domain, &kWinograd));
  return domain;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) onnx::Status* RegisterCustomOps(onnx::Options* options,
                                                                                  const onnx::Entry* entry) {
  const onnx::Api api = entry->api(onnx::kVersion);
  return status_of(api, [&] {
    static onnx::Domain* const domain = new_domain(api);
    check(onnx::add_domain(api, options, domain));
  });
}

}  // namespace ffe
