// The reducers that have a twin on the device.
#include <array>
#include <numeric>

#include "core/backend.hpp"
#include "cpu/kernels.hpp"

namespace ffe {
namespace {

// A reducer with state for each row, locked by bands of rows so that threads seldom meet.
// State has cutoff(row) and add(hit).
template <class State> class RowReducer final : public Reducer {
 public:
  explicit RowReducer(State state) : state_(state) {}

  void cutoffs(int64_t first, Span<float> out) override {
    locked(out.size, [&](int64_t at) { return first + at; }, [&](int64_t at) { out[at] = state_.cutoff(first + at); });
  }

  void add(Span<const Hit> hits) override {
    locked(hits.size, [&](int64_t at) { return hits[at].row; }, [&](int64_t at) { state_.add(hits[at]); });
  }

 private:
  static constexpr int64_t kBand = 64;

  template <class RowOf, class Visit> void locked(int64_t count, RowOf row_of, Visit visit) {
    for (int64_t at = 0; at < count;) {
      const int64_t band = row_of(at) / kBand;
      const std::lock_guard lock(mutexes_[band % mutexes_.size()]);
      for (; at < count && row_of(at) / kBand == band; ++at) visit(at);
    }
  }

  State state_;
  std::array<std::mutex, 256> mutexes_;
};

// A heap for each row, with its worst key on top.
struct Heaps {
  RankKey* keys;
  int64_t k;

  float cutoff(int64_t row) const { return key_score(keys[row * k]); }

  void add(Hit hit) const {
    RankKey* const heap = keys + hit.row * k;
    const RankKey key = rank_key(hit.score, hit.column);
    if (key >= heap[0]) return;
    std::pop_heap(heap, heap + k);
    heap[k - 1] = key;
    std::push_heap(heap, heap + k);
  }
};

struct Standings : MateRanks {
  void add(Hit hit) const {
    if (const int64_t mate = first_outranked(hit); mate >= 0) ++ahead[mate];
    best_impostor[hit.row] = std::max(best_impostor[hit.row], hit.score);
  }
};

class CountReducer final : public Reducer {
 public:
  CountReducer(Span<const float> thresholds, Span<int64_t> counts)
      : thresholds_(thresholds), counts_(counts), starts_(kGrid.cells + 1) {
    for (const float threshold : thresholds) ++starts_[kGrid.cell(threshold) + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  void cutoffs(int64_t, Span<float> out) override { std::fill(out.begin(), out.end(), thresholds_[0]); }

  void add(Span<const Hit> hits) override {
    std::vector<int64_t> bins(hits.size);
    std::transform(hits.begin(), hits.end(), bins.begin(), [&](Hit hit) {
      const int32_t cell = kGrid.cell(hit.score);
      return starts_[cell] +
             threshold_bin(thresholds_.slice(starts_[cell], starts_[cell + 1] - starts_[cell]), hit.score);
    });
    const std::lock_guard lock(mutex_);
    for (const int64_t bin : bins) ++counts_[bin];
  }

 private:
  // Narrows the search for a score's threshold to the few in its cell.
  static constexpr CellGrid<float> kGrid{-1, 1 << 16, 1 << 17};

  Span<const float> thresholds_;
  Span<int64_t> counts_;
  std::vector<int32_t> starts_;
  std::mutex mutex_;
};

}  // namespace

void top_k(Run& run, const ScoreMatrix& score_matrix, int64_t k, Span<float> scores, Span<int64_t> indices) {
  std::vector<RankKey> keys(scores.size, vacant_key());
  RowReducer reducer(Heaps{keys.data(), k});
  reduce(run, score_matrix, reducer);
  parallel_ranges(run, score_matrix.rows.rows, ceil_div(1 << 16, k), [&](int64_t first, int64_t last, int) {
    for (int64_t row = first; row < last; ++row) std::sort(keys.begin() + row * k, keys.begin() + (row + 1) * k);
    for (int64_t at = first * k; at < last * k; ++at)
      scores[at] = key_score(keys[at]), indices[at] = key_index(keys[at]);
  });
}

void rank_mates(Run& run, const ScoreMatrix& score_matrix, MateRanks ranks) {
  std::fill(ranks.ahead.begin(), ranks.ahead.end(), 0);
  std::fill(ranks.best_impostor.begin(), ranks.best_impostor.end(), -kInfinity);
  RowReducer reducer(Standings{ranks});
  reduce(run, score_matrix, reducer);
}

void count_scores(Run& run, const ScoreMatrix& score_matrix, Span<const float> thresholds, Span<int64_t> counts) {
  std::fill(counts.begin(), counts.end(), 0);
  CountReducer reducer(thresholds, counts);
  reduce(run, score_matrix, reducer);
}

}  // namespace ffe
