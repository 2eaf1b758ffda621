// Stands in for csrc/cuda/hardware.cuh and the CUDA runtime, so that the unchanged kernels run on the host.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "core/portable.hpp"
#include "fibers.hpp"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define FFE_UNROLL

struct dim3 {
  unsigned x, y = 1;
  explicit dim3(unsigned size) : x(size) {}
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

#define threadIdx dim3(emulator::thread())
#define blockIdx dim3(emulator::block())
#define blockDim dim3(emulator::block_size())

inline void __syncthreads() { emulator::sync_block(); }
inline void __syncwarp() { emulator::sync_warp(); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __vimax3_s32(int a, int b, int c) { return std::max({a, b, c}); }

template <class T> T __shfl_sync(unsigned, T value, int lane) { return emulator::exchange(value)[lane]; }
template <class T> T __shfl_xor_sync(unsigned, T value, int apart) {
  return emulator::exchange(value)[emulator::thread() % 32 ^ apart];
}
template <class T> unsigned emulated_lanes_holding(T value, T wanted) {
  const T* values = emulator::exchange(value);
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned{values[lane] == wanted} << lane;
  return lanes;
}
inline unsigned __ballot_sync(unsigned, bool vote) { return emulated_lanes_holding(vote, true); }
inline bool __any_sync(unsigned lanes, bool vote) { return __ballot_sync(lanes, vote) != 0; }
inline unsigned __match_any_sync(unsigned, int value) { return emulated_lanes_holding(value, value); }

// Relaxed, as on the device, so that ThreadSanitizer takes no order from them.
template <class T> T atomicAdd(T* at, T value) { return __atomic_fetch_add(at, value, __ATOMIC_RELAXED); }
template <class T> T atomicOr(T* at, T value) { return __atomic_fetch_or(at, value, __ATOMIC_RELAXED); }
template <class T> T atomicExch(T* at, T value) { return __atomic_exchange_n(at, value, __ATOMIC_RELAXED); }
template <class T> T atomicMin(T* at, T value) {
  return atomicExch(at, std::min(value, __atomic_load_n(at, __ATOMIC_RELAXED)));  // fibers are never pre-empted
}
template <class T> T atomicMax(T* at, T value) {
  return atomicExch(at, std::max(value, __atomic_load_n(at, __ATOMIC_RELAXED)));
}

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation, cudaErrorInvalidDevice };
enum cudaDeviceAttr {
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMemoryPoolsSupported
};
enum {
  cudaMemcpyDefault,
  cudaStreamNonBlocking,
  cudaMemAllocationTypePinned,
  cudaMemLocationTypeDevice,
  cudaMemPoolAttrReleaseThreshold,
  cudaMemPoolAttrReservedMemCurrent,
  cudaMemPoolAttrUsedMemCurrent
};
using cudaStream_t = void*;
using cudaMemPool_t = int;
struct cudaMemPoolProps {
  int allocType;
  struct {
    int type, id;
  } location;
};
struct cudaDeviceProp {
  const char* name = "emulator";
};

constexpr size_t kEmulatedMemory = size_t{1} << 30;

inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "invalid device ordinal";
}
inline const char* cudaGetErrorName(cudaError_t) { return "emulated"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaGetDevice(int* gpu) { return *gpu = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int gpu) { return gpu == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(void*) { return cudaSuccess; }
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = kEmulatedMemory, cudaSuccess; }
inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps*) { return *pool = 0, cudaSuccess; }
inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, int, void*) { return cudaSuccess; }
inline cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t, int, void*) { return cudaSuccess; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, int) { return cudaSuccess; }
inline cudaError_t cudaMallocHost(void** memory, size_t bytes) { return *memory = std::malloc(bytes), cudaSuccess; }
inline cudaError_t cudaFree(void* memory) { return std::free(memory), cudaSuccess; }
inline cudaError_t cudaFreeAsync(void* memory, void*) { return cudaFree(memory); }
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, int) {
  return memcpy(to, from, bytes), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int kind, cudaStream_t) {
  return cudaMemcpy(to, from, bytes, kind);
}
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, void*) {
  return memset(to, byte, bytes), cudaSuccess;
}

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (bytes > kEmulatedMemory) return cudaErrorMemoryAllocation;
  *memory = std::malloc(bytes);
  memset(*memory, 0xfb, std::min(bytes, size_t{1} << 20));  // so that a read of unwritten memory shows
  return cudaSuccess;
}
inline cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t, void*) {
  return cudaMalloc(memory, bytes);
}

// Shared memory is that of an H100.
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ? 227 * 1024 : 1;
  return cudaSuccess;
}

namespace ffe {

template <class... Parameters, class... Arguments>
cudaError_t start_kernel(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
                         Arguments... arguments) {
  emulator::run_grid(grid.x, threads, shared_bytes, [&] { kernel(arguments...); });
  return cudaSuccess;
}

inline void* current_context() { return nullptr; }
inline void restore_context(void*) {}

inline uint4* dynamic_shared() { return static_cast<uint4*>(emulator::dynamic_shared()); }
inline void copy_async(uint4* shared, const uint4* global) { emulator::queue_copy(shared, global); }
inline void commit_copies() { emulator::commit_copies(); }
template <int Pending> void await_copies() { emulator::await_copies(Pending); }
inline int32_t load_flag(const int32_t* flag) { return __atomic_load_n(flag, __ATOMIC_RELAXED); }

// The layout is that of mma.m16n8k32 in the PTX manual.
inline void multiply_bytes(int32_t (&sums)[4], uint4 a, uint32_t b_low, uint32_t b_high) {
  struct Operands {
    std::int8_t a[4][4], b[2][4];
  };
  const uint32_t words[] = {a.x, a.y, a.z, a.w, b_low, b_high};
  const Operands* lanes = emulator::exchange(load_unaligned<Operands>(words));
  const int lane = emulator::thread() % 32;
  for (int out = 0; out < 4; ++out) {
    const int row = lane / 4, column = lane % 4 * 2 + out % 2;
    for (int k = 0; k < 32; ++k) {
      sums[out] +=
          lanes[row * 4 + k % 16 / 4].a[k / 16 * 2 + out / 2][k % 4] * lanes[column * 4 + k % 16 / 4].b[k / 16][k % 4];
    }
  }
}

}  // namespace ffe
