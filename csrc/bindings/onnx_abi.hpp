// The part of onnxruntime's C ABI that an operator needs, in its version 16. Later versions only append to it.
#pragma once

#include <cstddef>

#include "core/portable.hpp"

namespace ffe::onnx {

constexpr uint32_t kVersion = 16;
constexpr int kFloat = 1;
constexpr int kRequired = 0, kOptional = 1;
constexpr int kFailure = 1;

struct Status;  // null means success
struct Options;
struct Domain;
struct Context;
struct Value;
struct Shape;

struct Operator {
  uint32_t version = kVersion;
  void* old_create = nullptr;
  const char* (*name)(const Operator*);
  const char* (*provider)(const Operator*);
  int (*input_type)(const Operator*, size_t);
  size_t (*input_count)(const Operator*);
  int (*output_type)(const Operator*, size_t);
  size_t (*output_count)(const Operator*);
  void* old_compute = nullptr;
  void (*destroy)(void* state);
  int (*input_need)(const Operator*, size_t);
  int (*output_need)(const Operator*, size_t);
  int (*input_memory)(const Operator*, size_t);
  void* for_variadic_arguments[4] = {};
  Status* (*create)(const Operator*, const void* api, const void* node, void** state);
  Status* (*compute)(void* state, Context*);
};

// The runtime's table of functions.
using Api = void (*const*)();

struct Entry {
  Api (*api)(uint32_t version);
};

template <int Place, class... Parameters> struct Function {
  Status* operator()(Api api, Parameters... arguments) const {
    return reinterpret_cast<Status* (*)(Parameters...)>(api[Place])(arguments...);
  }
};

constexpr Function<0, int, const char*> create_status;
constexpr Function<26, const char*, Domain**> create_domain;
constexpr Function<27, Domain*, const Operator*> add_operator;
constexpr Function<28, Options*, Domain*> add_domain;
constexpr Function<51, Value*, void**> get_data;
constexpr Function<61, const Shape*, size_t*> get_rank;
constexpr Function<62, const Shape*, int64_t*, size_t> get_sides;
constexpr Function<65, const Value*, Shape**> get_shape;
constexpr Function<88, const Context*, size_t*> get_input_count;
constexpr Function<90, const Context*, size_t, Value**> get_input;
constexpr Function<91, Context*, size_t, const int64_t*, size_t, Value**> get_output;

inline void release_shape(Api api, Shape* shape) { reinterpret_cast<void (*)(Shape*)>(api[99])(shape); }

}  // namespace ffe::onnx
