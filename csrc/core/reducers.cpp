#include "core/reducers.hpp"

#include <algorithm>
#include <tuple>

#include "core/errors.hpp"

namespace ffe {

void RangeReducer::cutoffs(int64_t, Span<float> out) { std::fill(out.begin(), out.end(), threshold_); }

void RangeReducer::add(Span<const Hit> hits) {
  const std::lock_guard lock(mutex_);
  require(std::ssize(hits_) + hits.size <= most_hits_, "more than ", most_hits_,
          " pairs reach the threshold: raise the threshold or max_results");
  hits_.insert(hits_.end(), hits.begin(), hits.end());
}

std::vector<Hit> RangeReducer::finish() {
  std::sort(hits_.begin(), hits_.end(), [](Hit a, Hit b) {
    return a.row != b.row ? a.row < b.row : rank_key(a.score, a.column) < rank_key(b.score, b.column);
  });
  return std::move(hits_);
}

void BestPairsReducer::cutoffs(int64_t, Span<float> out) {
  const std::lock_guard lock(mutex_);
  std::fill(out.begin(), out.end(), cutoff_);
}

void BestPairsReducer::add(Span<const Hit> hits) {
  const std::lock_guard lock(mutex_);
  for (const Hit hit : hits) {
    if (hit.score < cutoff_) continue;
    hits_.push_back(hit);
    if (std::ssize(hits_) >= 2 * count_) prune();
  }
}

void BestPairsReducer::prune() {
  std::nth_element(hits_.begin(), hits_.begin() + (count_ - 1), hits_.end(), [](Hit a, Hit b) {
    return a.score != b.score ? a.score > b.score : std::tie(a.row, a.column) < std::tie(b.row, b.column);
  });
  hits_.resize(count_);
  cutoff_ = hits_.back().score;
}

std::vector<Hit> BestPairsReducer::finish() {
  if (std::ssize(hits_) > count_) prune();
  return std::move(hits_);
}

}  // namespace ffe
