// Everything that only nvcc can build. tests/emulator has a host version of this file, under which
// the rest of this folder runs unchanged without a GPU.
#pragma once

#include <cuda_pipeline.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include "core/portable.hpp"

#define FFE_UNROLL _Pragma("unroll")

namespace ffe {

template <class... Parameters, class... Arguments>
cudaError_t start_kernel(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
                         Arguments... arguments) {
  if (shared_bytes > 48 * 1024) {
    // The most that the card allows, not this launch's need: the limit is shared with other threads.
    int gpu = 0, most = 0;
    cudaGetDevice(&gpu);
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu);
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  }
  kernel<<<grid, threads, shared_bytes>>>(arguments...);
  return cudaGetLastError();
}

// The thread's driver context, which may be none. Going back with cudaSetDevice would instead create one
// on a GPU that nobody asked for. The runtime has loaded the driver by now.
inline void* driver_function(const char* name) { return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name); }
inline void* current_context() {
  void* context = nullptr;
  reinterpret_cast<int (*)(void**)>(driver_function("cuCtxGetCurrent"))(&context);
  return context;
}
inline void restore_context(void* context) {
  reinterpret_cast<int (*)(void*)>(driver_function("cuCtxSetCurrent"))(context);
}

__device__ __forceinline__ uint4* dynamic_shared() {
  extern __shared__ uint4 memory[];
  return memory;
}

__device__ __forceinline__ void copy_async(uint4* shared, const uint4* global) {
  __pipeline_memcpy_async(shared, global, sizeof(uint4));
}
__device__ __forceinline__ void commit_copies() { __pipeline_commit(); }
template <int Pending> __device__ __forceinline__ void await_copies() { __pipeline_wait_prior(Pending); }

// Reads, perhaps from a stale cache, a flag that other threads set atomically.
__device__ __forceinline__ int32_t load_flag(const int32_t* flag) { return __ldca(flag); }

// The warp's sums (16 x 8) += a (16 x 32) times b (8 x 32) transposed, in signed bytes, with operands
// spread over the lanes as in PTX's mma.m16n8k32.
__device__ __forceinline__ void multiply_bytes(int32_t (&sums)[4], uint4 a, uint32_t b_low, uint32_t b_high) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
#elif __CUDA_ARCH__ < 750
  // Volta's tensor cores take no integers, so each lane fetches its two rows and two columns from their holders.
  const int lane = threadIdx.x % 32;
  const auto held_by = [](uint32_t word, int holder) { return static_cast<int>(__shfl_sync(~0u, word, holder)); };
  FFE_UNROLL
  for (int part = 0; part < 4; ++part) {
    const int row = lane / 4 * 4 + part;
    const int upper[] = {held_by(a.x, row), held_by(a.z, row)}, lower[] = {held_by(a.y, row), held_by(a.w, row)};
    FFE_UNROLL
    for (int side = 0; side < 2; ++side) {
      const int holder = (lane % 4 * 2 + side) * 4 + part;
      const int column[] = {held_by(b_low, holder), held_by(b_high, holder)};
      sums[side] = __dp4a(upper[0], column[0], __dp4a(upper[1], column[1], sums[side]));
      sums[2 + side] = __dp4a(lower[0], column[0], __dp4a(lower[1], column[1], sums[2 + side]));
    }
  }
#else
  const auto quarter = [](int32_t& first, int32_t& second, uint32_t a_part, uint32_t b_part) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                 : "+r"(first), "+r"(second)
                 : "r"(a_part), "r"(b_part));
  };
  quarter(sums[0], sums[1], a.x, b_low);
  quarter(sums[2], sums[3], a.y, b_low);
  quarter(sums[0], sums[1], a.z, b_high);
  quarter(sums[2], sums[3], a.w, b_high);
#endif
}

}  // namespace ffe
