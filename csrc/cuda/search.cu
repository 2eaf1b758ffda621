// The reducers on the device, and the bridge to those on the host.
#include <bit>

#include "core/backend.hpp"
#include "cuda/primitives.hpp"
#include "cuda/tiles.cuh"

namespace ffe {
namespace {

class HostSink final : public Sink {
 public:
  HostSink(int64_t rows, Reducer& reducer) : Sink(rows), reducer_(reducer), known_(rows), latest_(rows) {
    reducer_.cutoffs(0, {known_.data(), rows});
    copy(cutoffs(), known_.data(), rows);
  }

  void consume(Span<const Hit> hits, int64_t, int64_t) override {
    hits_.resize(hits.size);
    copy(hits_.data(), hits.data, hits.size);
    reducer_.add({hits_.data(), hits.size});
    reducer_.cutoffs(0, {latest_.data(), std::ssize(latest_)});
    if (latest_ == known_) return;
    known_.swap(latest_);
    copy(cutoffs(), known_.data(), std::ssize(known_));
  }

 private:
  Reducer& reducer_;
  std::vector<float> known_, latest_;
  std::vector<Hit> hits_;
};

__global__ void enlist_kernel(const RankKey* best, int64_t kept, int64_t k, Span<const Hit> hits, int64_t first_row,
                              RankKey* keys, uint32_t* owners) {
  const int64_t at = thread_index();
  if (at < kept) {
    keys[at] = best[at];
    owners[at] = static_cast<uint32_t>(at / k);
  } else if (at < kept + hits.size) {
    const Hit hit = hits[at - kept];
    keys[at] = rank_key(hit.score, hit.column);
    owners[at] = static_cast<uint32_t>(hit.row - first_row);
  }
}

__global__ void keep_best_kernel(const RankKey* keys, const uint32_t* owners, int64_t size, int64_t kept, int64_t k,
                                 RankKey* best, float* cutoffs) {
  const int64_t at = thread_index();
  if (at >= kept) return;
  best[at] = keys[count_below(owners, size, static_cast<uint32_t>(at / k), false) + at % k];
  if (at % k == k - 1) cutoffs[at / k] = key_score(best[at]);
}

__global__ void unpack_keys_kernel(const RankKey* keys, int64_t size, float* scores, int64_t* indices) {
  const int64_t at = thread_index();
  if (at < size) scores[at] = key_score(keys[at]), indices[at] = key_index(keys[at]);
}

// Sorts each row's new hits together with its best k so far.
class TopKSink final : public Sink {
 public:
  TopKSink(int64_t first_row, int64_t last_row, int64_t k)
      : Sink(last_row), first_row_(first_row), k_(k), best_((last_row - first_row) * k) {
    fill(cutoffs(), last_row, -kInfinity);
    fill(best_.data(), best_.size(), vacant_key());
  }

  void consume(Span<const Hit> hits, int64_t first_row, int64_t last_row) override {
    RankKey* const best = best_.data() + (first_row - first_row_) * k_;
    const int64_t kept = (last_row - first_row) * k_, size = kept + hits.size;
    require(size <= kMaxRows, "k = ", k_, " is too large for the GPU");
    const DeviceArray<RankKey> keys(size), ranked_keys(size);
    const DeviceArray<uint32_t> owners(size), ranked_owners(size);
    launch(enlist_kernel, size, best, kept, k_, hits, first_row, keys.data(), owners.data());
    sort_pairs(keys.data(), ranked_keys.data(), owners.data(), ranked_owners.data(), size, 64);
    sort_pairs(ranked_owners.data(), owners.data(), ranked_keys.data(), keys.data(), size,
               static_cast<int>(std::bit_width(static_cast<uint64_t>(last_row - first_row))));
    launch(keep_best_kernel, kept, keys.data(), owners.data(), size, kept, k_, best, cutoffs() + first_row);
  }

  void deliver(Span<float> scores, Span<int64_t> indices) const {
    const Staged staged_scores(scores.slice(first_row_ * k_, best_.size()));
    const Staged staged_indices(indices.slice(first_row_ * k_, best_.size()));
    launch(unpack_keys_kernel, best_.size(), best_.data(), best_.size(), staged_scores.data(), staged_indices.data());
    staged_scores.deliver();
    staged_indices.deliver();
  }

 private:
  const int64_t first_row_, k_;
  DeviceArray<RankKey> best_;
};

__global__ void rank_kernel(MateRanks ranks, Span<const Hit> hits, uint32_t* best_bits) {
  if (thread_index() >= hits.size) return;
  const Hit hit = hits[thread_index()];
  const int64_t mate = ranks.first_outranked(hit);
  if (mate >= 0) atomicAdd(reinterpret_cast<Counter*>(&ranks.ahead[mate]), Counter{1});
  atomicMax(best_bits + hit.row, ordered_bits(hit.score));
}

__global__ void rank_cutoffs_kernel(MateRanks ranks, const uint32_t* best_bits, float* cutoffs) {
  const int64_t row = thread_index();
  if (row >= ranks.best_impostor.size) return;
  ranks.best_impostor[row] = from_ordered_bits(best_bits[row]);
  cutoffs[row] = ranks.cutoff(row);
}

class RankSink final : public Sink {
 public:
  explicit RankSink(MateRanks ranks)
      : Sink(ranks.best_impostor.size), ranks_(ranks), best_bits_(ranks.best_impostor.size) {
    fill(ranks.ahead.data, ranks.ahead.size, int64_t{0});
    fill(best_bits_.data(), best_bits_.size(), ordered_bits(-kInfinity));
    consume({}, 0, 0);
  }

  void consume(Span<const Hit> hits, int64_t, int64_t) override {
    launch(rank_kernel, hits.size, ranks_, hits, best_bits_.data());
    launch(rank_cutoffs_kernel, best_bits_.size(), ranks_, best_bits_.data(), cutoffs());
  }

 private:
  MateRanks ranks_;
  DeviceArray<uint32_t> best_bits_;
};

__global__ void count_kernel(Span<const Hit> hits, Span<const float> thresholds, Counter* counts) {
  const bool active = thread_index() < hits.size;
  const int bin = active ? static_cast<int>(threshold_bin(thresholds, hits[thread_index()].score)) : -1;
  // Most scores can share one bin, so one lane adds for all that agree with it.
  const unsigned alike = __match_any_sync(kAllLanes, bin);
  if (active && lane_index() == __ffs(static_cast<int>(alike)) - 1) atomicAdd(counts + bin, Counter(__popc(alike)));
}

class CountSink final : public Sink {
 public:
  CountSink(int64_t rows, Span<const float> thresholds, Span<int64_t> counts)
      : Sink(rows), thresholds_(thresholds), counts_(counts.data) {
    fill(cutoffs(), rows, thresholds[0]);
    fill(counts.data, counts.size, int64_t{0});
  }

  void consume(Span<const Hit> hits, int64_t, int64_t) override {
    launch(count_kernel, hits.size, hits, thresholds_.span(), reinterpret_cast<Counter*>(counts_));
  }

 private:
  Staged<const float> thresholds_;
  int64_t* counts_;
};

}  // namespace

void reduce(Run& run, const ScoreMatrix& score_matrix, Reducer& reducer) {
  HostSink sink(score_matrix.rows.rows, reducer);
  drive_tiles(run, score_matrix, 0, score_matrix.rows.rows, sink);
}

void top_k(Run& run, const ScoreMatrix& score_matrix, int64_t k, Span<float> scores, Span<int64_t> indices) {
  const int64_t most_keys = std::min(working_memory(run) / 256, int64_t{1} << 26);
  const int64_t batch = std::max<int64_t>(1, most_keys / k);
  for (int64_t first = 0; first < score_matrix.rows.rows; first += batch) {
    const int64_t last = std::min(first + batch, score_matrix.rows.rows);
    TopKSink sink(first, last, k);
    drive_tiles(run, score_matrix, first, last, sink);
    sink.deliver(scores, indices);
  }
}

void rank_mates(Run& run, const ScoreMatrix& score_matrix, MateRanks ranks) {
  const Staged offsets(ranks.offsets);
  const Staged mate_scores(ranks.mate_scores);
  const Staged mates(ranks.mates);
  const Staged ahead(ranks.ahead);
  const Staged best_impostor(ranks.best_impostor);
  RankSink sink({offsets.span(), mate_scores.span(), mates.span(), ahead.span(), best_impostor.span()});
  drive_tiles(run, score_matrix, 0, score_matrix.rows.rows, sink);
  ahead.deliver();
  best_impostor.deliver();
}

void count_scores(Run& run, const ScoreMatrix& score_matrix, Span<const float> thresholds, Span<int64_t> counts) {
  const Staged staged(counts);
  CountSink sink(score_matrix.rows.rows, thresholds, staged.span());
  drive_tiles(run, score_matrix, 0, score_matrix.rows.rows, sink);
  staged.deliver();
}

}  // namespace ffe
