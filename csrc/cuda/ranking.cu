#include "core/backend.hpp"
#include "core/checks.hpp"
#include "cuda/primitives.hpp"
#include "cuda/ranking.hpp"
#include "cuda/runtime.cuh"

namespace ffe {
namespace {

constexpr int kScoresPerThread = 4;

struct Tally {
  Counter bad_score = kNoFault, bad_label = kNoFault, genuine = 0, doubled_wins = 0;
};

// A genuine score leaves infinity among the impostors, which sorts to the end and is cut off.
template <class T>
__global__ void split_kernel(const T* __restrict__ scores, const std::int8_t* __restrict__ labels, int64_t size,
                             T* __restrict__ genuine, T* __restrict__ impostor, Tally* tally) {
  const int64_t first = int64_t{blockIdx.x} * kBlock * kScoresPerThread + threadIdx.x;
  T my_scores[kScoresPerThread];
  std::int8_t my_labels[kScoresPerThread];
  FFE_UNROLL
  for (int i = 0; i < kScoresPerThread; ++i) {
    const int64_t at = lesser(first + i * kBlock, size - 1);
    my_scores[i] = scores[at], my_labels[i] = labels[at];
  }
  FFE_UNROLL
  for (int i = 0; i < kScoresPerThread; ++i) {
    const int64_t at = first + i * kBlock;
    if (at >= size) return;
    if (!usable_score(my_scores[i])) atomicMin(&tally->bad_score, static_cast<Counter>(at));
    if (!usable_label(my_labels[i])) atomicMin(&tally->bad_label, static_cast<Counter>(at));
    if (my_labels[i] == 1) genuine[atomicAdd(&tally->genuine, Counter{1})] = my_scores[i];
    impostor[at] = my_labels[i] == 1 ? static_cast<T>(kInfinity) : my_scores[i];
  }
}

template <class T> struct Sorted {
  Span<const T> genuine, impostor;
};

// A thread for each genuine score and each of the two tie rules.
template <class T> __global__ void wins_kernel(Sorted<T> sorted, Tally* tally) {
  const int64_t index = thread_index() / 2;
  Counter wins = 0;
  if (index < sorted.genuine.size) {
    wins = count_below(sorted.impostor.data, sorted.impostor.size, sorted.genuine[index], thread_index() % 2 == 1);
  }
  wins = warp_sum(wins);
  if (lane_index() == 0) atomicAdd(&tally->doubled_wins, wins);
}

// A query's slot holds its rank or threshold on the way in, and the threshold on the way out.
template <class T> union Query {
  int64_t rank;
  T threshold;
};

// `answers` has five rows: the four counts, then the thresholds.
template <class T>
__global__ void query_kernel(Sorted<T> sorted, Span<const Query<T>> queries, Span<const T> ranked, Query<T>* answers) {
  const int64_t row = thread_index() / queries.size, index = thread_index() % queries.size;
  if (row >= 4) return;
  const T threshold = ranked.data ? ranked[ranked.size - 1 - queries[index].rank] : queries[index].threshold;
  const Span<const T> scores = row < 2 ? sorted.genuine : sorted.impostor;
  answers[thread_index()].rank = scores.size - count_below(scores.data, scores.size, threshold, row % 2 == 0);
  if (row != 0) return;
  answers[4 * queries.size + index].rank = 0;
  answers[4 * queries.size + index].threshold = threshold;
}

}  // namespace

template <class T> struct DeviceRanking<T>::State {
  DeviceArray<T> genuine, impostor;
  Sorted<T> sorted;
  int64_t doubled_wins = 0;

  void ask(const std::vector<Query<T>>& queries, Span<const T> ranked, T* thresholds, int64_t* counts) const {
    const int64_t size = std::ssize(queries);
    const auto asked = upload(queries);
    const DeviceArray<Query<T>> answers(5 * size);
    launch(query_kernel<T>, 4 * size, sorted, asked.span(), ranked, answers.data());
    std::vector<Query<T>> answered(5 * size);
    copy(answered.data(), answers.data(), 5 * size);
    for (int64_t at = 0; at < 4 * size; ++at) counts[at] = answered[at].rank;
    for (int64_t at = 0; thresholds && at < size; ++at) thresholds[at] = answered[4 * size + at].threshold;
  }
};

template <class T>
DeviceRanking<T>::DeviceRanking(int gpu, Span<const T> source, Span<const std::int8_t> source_labels) : gpu_(gpu) {
  const GpuScope scope(gpu);
  auto state = std::make_unique<State>();
  const int64_t size = source.size;
  const Staged scores(source);
  const Staged labels(source_labels);
  const DeviceArray<T> genuine(size), impostor(size);
  const DeviceArray<Tally> tally(1);
  fill(tally.data(), 1, Tally{});
  launch(split_kernel<T>, ceil_div(size, kScoresPerThread), scores.data(), labels.data(), size, genuine.data(),
         impostor.data(), tally.data());
  const Tally found = download(tally.data());
  if (found.bad_score != kNoFault) refuse_score(static_cast<int64_t>(found.bad_score));
  if (found.bad_label != kNoFault) refuse_label(static_cast<int64_t>(found.bad_label));

  const int64_t genuine_count = static_cast<int64_t>(found.genuine);
  state->impostor = DeviceArray<T>(size);
  sort_keys(impostor.data(), state->impostor.data(), size);
  state->genuine = DeviceArray<T>(genuine_count);
  sort_keys(genuine.data(), state->genuine.data(), genuine_count);
  state->sorted = {{state->genuine.data(), genuine_count, true}, {state->impostor.data(), size - genuine_count, true}};
  launch(wins_kernel<T>, 2 * genuine_count, state->sorted, tally.data());
  state->doubled_wins = static_cast<int64_t>(download(tally.data()).doubled_wins);
  state_ = std::move(state);
}

template <class T> DeviceRanking<T>::~DeviceRanking() { free_on(gpu_, state_); }

template <class T> int64_t DeviceRanking<T>::size(bool genuine) const {
  return (genuine ? state_->sorted.genuine : state_->sorted.impostor).size;
}

template <class T> int64_t DeviceRanking<T>::doubled_wins() const { return state_->doubled_wins; }

template <class T> void DeviceRanking<T>::count(Span<const T> thresholds, Span<int64_t> counts) const {
  const GpuScope scope(gpu_);
  std::vector<Query<T>> queries(thresholds.size);
  for (int64_t at = 0; at < thresholds.size; ++at) queries[at].threshold = thresholds[at];
  state_->ask(queries, {}, nullptr, counts.data);
}

template <class T>
void DeviceRanking<T>::at_ranks(bool genuine, Span<const int64_t> ranks, Span<T> scores, Span<int64_t> counts) const {
  const GpuScope scope(gpu_);
  const Span<const T> ranked = genuine ? state_->sorted.genuine : state_->sorted.impostor;
  std::vector<Query<T>> queries(ranks.size);
  for (int64_t at = 0; at < ranks.size; ++at) {
    require(ranks[at] >= 0 && ranks[at] < ranked.size, "no score has rank ", ranks[at]);
    queries[at].rank = ranks[at];
  }
  state_->ask(queries, ranked, scores.data, counts.data);
}

template class DeviceRanking<float>;
template class DeviceRanking<double>;

}  // namespace ffe
