#pragma once

#include <memory>

#include "core/views.hpp"

namespace ffe {

// Genuine and impostor scores, sorted on the device. metrics/ranking.py describes the queries.
template <class T> class DeviceRanking {
 public:
  DeviceRanking(int gpu, Span<const T> scores, Span<const std::int8_t> labels);
  ~DeviceRanking();

  int64_t size(bool genuine) const;
  int64_t doubled_wins() const;

  // counts has four rows: genuine above, genuine at or above, impostor above, impostor at or above.
  void count(Span<const T> thresholds, Span<int64_t> counts) const;
  void at_ranks(bool genuine, Span<const int64_t> ranks, Span<T> scores, Span<int64_t> counts) const;

 private:
  struct State;
  int gpu_;
  std::unique_ptr<State> state_;
};

}  // namespace ffe
