// Errors, memory and launches. All work goes to the legacy default stream, which DLPack producers
// are asked to order their own work before, and every call drains it before it returns.
#pragma once

#include <hardware.cuh>
#include <type_traits>
#include <utility>

#include "core/backend.hpp"
#include "core/errors.hpp"
#include "core/views.hpp"

namespace ffe {

constexpr int kWarp = 32;
constexpr int kBlock = 256;
constexpr unsigned kAllLanes = 0xffffffffu;

using Counter = unsigned long long;  // the 64-bit type of CUDA's atomics
constexpr Counter kNoFault = ~Counter{0};

void check(cudaError_t status);
void* allocate(int64_t bytes);
void release(void* memory) noexcept;
int device_attribute(cudaDeviceAttr attribute);

// Bytes of shared memory that a block may have.
int shared_memory();

// Bytes that a kernel may plan to use.
int64_t working_memory(const Run& run);

inline void synchronize() { check(cudaStreamSynchronize(nullptr)); }

template <class T> void copy(T* to, const T* from, int64_t size) {
  if (size > 0) check(cudaMemcpy(to, from, size * sizeof(T), cudaMemcpyDefault));
}

template <class T> T download(const T* from) {
  T value;
  copy(&value, from, 1);
  return value;
}

template <class T> class DeviceArray {
 public:
  DeviceArray() = default;
  explicit DeviceArray(int64_t size) : data_(static_cast<T*>(allocate(size * sizeof(T)))), size_(size) {}
  DeviceArray(int64_t size, int byte) : DeviceArray(size) { fill_bytes(byte); }
  DeviceArray(DeviceArray&& other) noexcept { *this = std::move(other); }
  DeviceArray& operator=(DeviceArray&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~DeviceArray() {
    if (data_) release(data_);
  }

  void fill_bytes(int byte) {
    if (size_ > 0) check(cudaMemsetAsync(data_, byte, size_ * sizeof(T), nullptr));
  }
  T* data() const { return data_; }
  int64_t size() const { return size_; }

 private:
  T* data_ = nullptr;
  int64_t size_ = 0;
};

// For what outlasts a call, and so may end on any thread.
template <class T> void free_on(int gpu, std::unique_ptr<T>& owner) noexcept {
  try {
    const GpuScope scope(gpu);
    owner.reset();
  } catch (const DeviceError&) {
    // CUDA has shut down, or this is a forked child: there is nothing left to free.
  }
}

// A caller's array as the device sees it: in place if it is there already, otherwise a copy.
// Const elements are uploaded; others are outputs, which deliver() hands back.
template <class T> class Staged {
 public:
  explicit Staged(Span<T> source) : source_(source), copy_(source.on_device ? 0 : source.size) {
    if constexpr (std::is_const_v<T>) copy(copy_.data(), source.data, copy_.size());
  }

  T* data() const { return source_.on_device ? source_.data : copy_.data(); }
  Span<T> span() const { return {data(), source_.size, true}; }
  void deliver() const {
    copy(source_.data, copy_.data(), copy_.size());
    synchronize();
  }

 private:
  Span<T> source_;
  DeviceArray<std::remove_const_t<T>> copy_;
};

template <class T> Staged<const T> upload(const std::vector<T>& values) {
  return Staged<const T>({values.data(), std::ssize(values)});
}

template <class Kernel, class... Arguments>
void launch_grid(Kernel kernel, dim3 grid, int threads, int shared_bytes, Arguments... arguments) {
  if (grid.x > 0 && grid.y > 0) check(start_kernel(kernel, grid, threads, shared_bytes, arguments...));
}

// Starts at least `threads` threads; the kernel leaves out those past its end.
template <class Kernel, class... Arguments> void launch(Kernel kernel, int64_t threads, Arguments... arguments) {
  launch_grid(kernel, dim3(static_cast<unsigned>(ceil_div(threads, kBlock))), kBlock, 0, arguments...);
}

__device__ __forceinline__ int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ __forceinline__ int64_t warp_index() { return thread_index() / kWarp; }
__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % kWarp); }

// How many of these lanes come before this one.
__device__ __forceinline__ int lanes_before(unsigned lanes) { return __popc(lanes & ((1u << lane_index()) - 1)); }

// Adds lanes 16, 8, 4, 2 and 1 apart; every lane gets the total.
template <class T> __device__ __forceinline__ T warp_sum(T value) {
  FFE_UNROLL
  for (int apart = kWarp / 2; apart > 0; apart /= 2) value += __shfl_xor_sync(kAllLanes, value, apart);
  return value;
}

template <class T> __global__ void fill_kernel(T* values, int64_t size, T value) {
  if (thread_index() < size) values[thread_index()] = value;
}

template <class T> void fill(T* values, int64_t size, T value) { launch(fill_kernel<T>, size, values, size, value); }

}  // namespace ffe
