// Threads, progress and interruption for one call.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#ifdef __linux__
#include <pthread.h>
#endif

#include "core/portable.hpp"

namespace ffe {

struct Run {
  int threads = 1;
  int gpu = 0;
  int64_t gpu_memory = 0;               // bytes of working memory; 0 takes half of what is free
  std::function<void(double)> on_tick;  // is told the share done, and throws to stop the work
  std::chrono::steady_clock::time_point last_tick = std::chrono::steady_clock::now();

  // For the calling thread only.
  void tick(double done) {
    const auto now = std::chrono::steady_clock::now();
    if (!on_tick || now - last_tick < std::chrono::milliseconds(50)) return;
    last_tick = now;
    on_tick(done);
  }
};

// Linux often queues a new thread behind its busy parent, where it waits some milliseconds for the next
// rebalancing: all of a short call. Barring that core for an instant moves it at once.
inline void move_off_this_core([[maybe_unused]] std::thread& thread) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(sched_getcpu(), &others);
  pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
  pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
#endif
}

// Runs body(task, worker) for every task, starting them in ascending order, with worker < run.threads.
// Of several failures the lowest task's is thrown, so a message does not depend on timing.
// Threads live for one call, which keeps a forked child usable.
template <class Body> void parallel_for(Run& run, int64_t tasks, const Body& body) {
  std::atomic<int64_t> next{0};
  std::mutex mutex;
  std::exception_ptr failure;
  int64_t failed_task = tasks;
  const auto work = [&](int worker) {
    for (int64_t task; (task = next++) < tasks;) {
      try {
        body(task, worker);
        if (worker == 0) run.tick(static_cast<double>(task) / static_cast<double>(tasks));
      } catch (...) {
        next = tasks;
        const std::lock_guard lock(mutex);
        if (task < failed_task) failed_task = task, failure = std::current_exception();
      }
    }
  };
  const int64_t workers = std::min<int64_t>(run.threads, tasks);
  std::vector<std::thread> helpers;
  helpers.reserve(std::max<int64_t>(workers, 0));
  try {
    for (int worker = 1; worker < workers; ++worker) move_off_this_core(helpers.emplace_back(work, worker));
  } catch (const std::system_error&) {
    // The threads that did start take all the tasks.
  }
  work(0);
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

// Runs body(first, last, worker) over [0, size) in pieces of `grain`.
template <class Body> void parallel_ranges(Run& run, int64_t size, int64_t grain, const Body& body) {
  parallel_for(run, ceil_div(size, grain),
               [&](int64_t task, int worker) { body(task * grain, std::min(size, (task + 1) * grain), worker); });
}

}  // namespace ffe
