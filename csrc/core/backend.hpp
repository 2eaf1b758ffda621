// The kernels. csrc/cpu and csrc/cuda each define all of them, and a module links one of the two.
// The bindings have checked shapes; the kernels check values.
#pragma once

#include <memory>

#include "core/boxes.hpp"
#include "core/pooling.hpp"
#include "core/reducers.hpp"
#include "core/run.hpp"

namespace ffe {

// Whether this back end can read device memory.
extern const bool kReadsDeviceMemory;

// Kernels run inside one. It selects the GPU, and on leaving waits for it and restores the caller's choice.
class GpuScope {
 public:
  explicit GpuScope(int gpu);
  GpuScope(const GpuScope&) = delete;
  ~GpuScope();

 private:
  [[maybe_unused]] bool switched_ = false;
  [[maybe_unused]] void* previous_context_ = nullptr;
};

template <class Index> void pair_scores(Run& run, const Matrix& vectors, PairList<Index> pairs, Span<float> scores);

// `pooled` is variants x templates x dimensions.
void pool_templates(Run& run, const PoolJob& job, Span<float> pooled);

// A matrix that the back end can read in place must outlast the result, unchanged.
std::unique_ptr<PreparedColumns> prepare_columns(Run& run, const Matrix& columns);

void reduce(Run& run, const ScoreMatrix& score_matrix, Reducer& reducer);
void top_k(Run& run, const ScoreMatrix& score_matrix, int64_t k, Span<float> scores, Span<int64_t> indices);
void rank_mates(Run& run, const ScoreMatrix& score_matrix, MateRanks ranks);

// counts[i] is the number of scores from thresholds[i] up to, but not including, the next threshold.
void count_scores(Run& run, const ScoreMatrix& score_matrix, Span<const float> thresholds, Span<int64_t> counts);

template <class T> void box_iou(Run& run, const BoxBatch<T>& batch, Span<T> tables);
template <class T> void best_boxes(Run& run, const BoxBatch<T>& batch, Span<int64_t> best, Span<T> overlaps);

}  // namespace ffe
