// Reducers turn the stream of scores from a tile driver into a small answer. Hits arrive in any
// order and from any thread; no answer depends on that order.
#pragma once

#include <mutex>
#include <vector>

#include "core/score_matrix.hpp"

namespace ffe {

class Reducer {
 public:
  virtual ~Reducer() = default;

  // For each row from `first` on, a score below which nothing can change the answer. Cut-offs only rise.
  virtual void cutoffs(int64_t first, Span<float> out) = 0;
  virtual void add(Span<const Hit> hits) = 0;
};

// Every pair at or above a threshold.
class RangeReducer final : public Reducer {
 public:
  RangeReducer(float threshold, int64_t most_hits) : threshold_(threshold), most_hits_(most_hits) {}
  void cutoffs(int64_t first, Span<float> out) override;
  void add(Span<const Hit> hits) override;

  // By row, then best first.
  std::vector<Hit> finish();

 private:
  const float threshold_;
  const int64_t most_hits_;
  std::mutex mutex_;
  std::vector<Hit> hits_;
};

// The `count` best pairs of the whole score matrix, among those at or above `floor`.
class BestPairsReducer final : public Reducer {
 public:
  BestPairsReducer(int64_t count, float floor) : count_(count), cutoff_(floor) {}
  void cutoffs(int64_t first, Span<float> out) override;
  void add(Span<const Hit> hits) override;

  // In no order.
  std::vector<Hit> finish();

 private:
  void prune();

  const int64_t count_;
  float cutoff_;
  std::mutex mutex_;
  std::vector<Hit> hits_;
};

}  // namespace ffe
