#pragma once

#include <atomic>
#include <thread>
#include <utility>

#include "core/portable.hpp"

namespace ffe {

// Lets the tasks of one parallel_for append to an output in order, without knowing their sizes beforehand.
class RowCounter {
 public:
  // Calls parse(), which returns a number of rows, and gives their first place and that number.
  template <class Parse> std::pair<int64_t, int64_t> place(int64_t task, Parse parse) {
    int64_t rows = 0;
    try {
      rows = parse();
    } catch (...) {
      claim(task, 0);  // later tasks are waiting
      throw;
    }
    return {claim(task, rows), rows};
  }

  int64_t total() const { return total_; }

 private:
  int64_t claim(int64_t task, int64_t rows) {
    // The wait is usually shorter than a sleep would be.
    for (int64_t spins = 0; next_.load(std::memory_order_acquire) != task; ++spins) {
      if (spins > 2000) std::this_thread::yield();
    }
    const int64_t first = std::exchange(total_, total_ + rows);
    next_.store(task + 1, std::memory_order_release);
    return first;
  }

  std::atomic<int64_t> next_{0};
  int64_t total_ = 0;
};

}  // namespace ffe
