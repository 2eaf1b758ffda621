#include <cstdlib>
#include <map>

#include "core/backend.hpp"
#include "cuda/device.hpp"
#include "cuda/runtime.cuh"

namespace ffe {
namespace {

// Freed memory kept for the next call; the rest goes back to the driver, and so to torch or CuPy.
constexpr uint64_t kRetainedBytes = uint64_t{2} << 30;

int current_gpu() {
  int gpu = 0;
  check(cudaGetDevice(&gpu));
  return gpu;
}

// Virtual GPUs and some drivers have no pools. Tests ask for the same of any card.
bool has_memory_pools() noexcept {
  int gpu = 0, supported = 0;
  cudaGetDevice(&gpu);
  cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, gpu);
  return supported && !std::getenv("FASTFACEEVAL_TEST_NO_POOLS");
}

// A pool of our own, so that the settings of the process's default pool stay as they are.
cudaMemPool_t memory_pool() {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  const int gpu = current_gpu();
  const std::lock_guard lock(mutex);
  if (const auto found = pools.find(gpu); found != pools.end()) return found->second;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  cudaMemPool_t pool;
  check(cudaMemPoolCreate(&pool, &properties));
  uint64_t retained = kRetainedBytes;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained));
  return pools[gpu] = pool;
}

}  // namespace

const bool kReadsDeviceMemory = true;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report this failure again
  const std::string reason = join("CUDA: ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
  if (status == cudaErrorMemoryAllocation) throw DeviceMemoryError(reason);
  throw DeviceError(reason);
}

void* allocate(int64_t bytes) {
  void* memory = nullptr;
  if (bytes <= 0) return memory;
  check(has_memory_pools() ? cudaMallocFromPoolAsync(&memory, bytes, memory_pool(), nullptr)
                           : cudaMalloc(&memory, bytes));
  return memory;
}

void release(void* memory) noexcept { has_memory_pools() ? cudaFreeAsync(memory, nullptr) : cudaFree(memory); }

int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, current_gpu()));
  return value;
}

int shared_memory() {
  const int most = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  const char* kilobytes = std::getenv("FASTFACEEVAL_TEST_SHARED_KB");  // to take a smaller card's path
  return kilobytes ? std::min(most, std::atoi(kilobytes) * 1024) : most;
}

int64_t working_memory(const Run& run) {
  if (run.gpu_memory > 0) return run.gpu_memory;
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total));
  uint64_t reserved = 0, used = 0;
  if (has_memory_pools()) {
    check(cudaMemPoolGetAttribute(memory_pool(), cudaMemPoolAttrReservedMemCurrent, &reserved));
    check(cudaMemPoolGetAttribute(memory_pool(), cudaMemPoolAttrUsedMemCurrent, &used));
  }
  return static_cast<int64_t>((free + reserved - used) / 2);
}

GpuScope::GpuScope(int gpu) : switched_(current_gpu() != gpu) {
  if (switched_) previous_context_ = current_context();
  check(cudaSetDevice(gpu));
}

GpuScope::~GpuScope() {
  cudaStreamSynchronize(nullptr);  // after an exception too: kernels may still be using the caller's arrays
  if (switched_) restore_context(previous_context_);
}

std::string gpu_name(int gpu) {
  const GpuScope scope(gpu);
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, gpu));
  const DeviceArray<int32_t> probe(1);
  fill(probe.data(), 1, 0);  // fails if the build holds no code for this GPU
  return properties.name;
}

}  // namespace ffe
