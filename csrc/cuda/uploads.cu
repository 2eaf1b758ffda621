#include <map>

#include "core/file.hpp"
#include "cuda/runtime.cuh"
#include "cuda/uploads.hpp"

namespace ffe {
namespace {

constexpr int64_t kPieceBytes = int64_t{2} << 20;
constexpr int kMostThreads = 8;  // about as many as fill the bus
static_assert(kPieceBytes >= kMaxDimensions * sizeof(double));

// Pinned memory with a stream that waits for no kernel. Pinning is slow, so a lane lasts as long as the process.
class Lane {
 public:
  explicit Lane(int gpu) : gpu_(gpu) {
    check(cudaSetDevice(gpu));
    const std::lock_guard lock(mutex_);
    if (const auto found = idle_.find(gpu); found != idle_.end()) {
      parts_ = idle_.extract(found).mapped();
      return;
    }
    check(cudaMallocHost(&parts_.memory, kPieceBytes));
    check(cudaStreamCreateWithFlags(&parts_.stream, cudaStreamNonBlocking));
  }
  Lane(const Lane&) = delete;
  ~Lane() {
    const std::lock_guard lock(mutex_);
    idle_.emplace(gpu_, parts_);
  }

  char* memory() const { return static_cast<char*>(parts_.memory); }

  void send(char* target, int64_t bytes) const {
    check(cudaMemcpyAsync(target, parts_.memory, bytes, cudaMemcpyDefault, parts_.stream));
    check(cudaStreamSynchronize(parts_.stream));
  }

 private:
  struct Parts {
    void* memory = nullptr;
    cudaStream_t stream = nullptr;
  };

  static inline std::mutex mutex_;
  static inline std::multimap<int, Parts> idle_;
  int gpu_;
  Parts parts_;
};

void upload_rows(Run run, const Matrix& source, const int32_t* rows, int64_t count, char* target) {
  const int64_t row_bytes = source.row_bytes();
  parallel_ranges(run, count, kPieceBytes / row_bytes, [&](int64_t first, int64_t last, int) {
    const Lane lane(run.gpu);
    if (rows) gather_rows(source, {rows + first, last - first}, lane.memory());
    for (int64_t row = first; !rows && row < last; ++row) {
      memcpy(lane.memory() + (row - first) * row_bytes, source.row(row), row_bytes);
    }
    lane.send(target + first * row_bytes, (last - first) * row_bytes);
  });
}

}  // namespace

std::shared_future<void> start_upload(const Run& run, const Matrix& source, const int32_t* rows, int64_t count,
                                      char* target) {
  synchronize();  // kernels may still be using what the target's memory held before
  // With two threads, one gathers while the other's piece is on the bus.
  const Run quiet{.threads = std::clamp(run.threads, 2, kMostThreads), .gpu = run.gpu, .on_tick = nullptr};
  const auto when = count * source.row_bytes() > kPieceBytes ? std::launch::async : std::launch::deferred;
  return std::async(when, upload_rows, quiet, source, rows, count, target);
}

}  // namespace ffe
