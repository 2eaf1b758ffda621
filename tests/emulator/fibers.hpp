// Runs a grid on one host thread, with a fiber for each CUDA thread. ThreadSanitizer is told that the
// fibers are threads ordered by their barriers alone, so a missing barrier shows as a race.
#pragma once

#include <cstring>
#include <functional>

namespace emulator {

void run_grid(unsigned blocks, int threads, int shared_bytes, const std::function<void()>& kernel);

unsigned thread();
unsigned block();
unsigned block_size();
void* dynamic_shared();

void sync_block();
void sync_warp();

// An asynchronous copy spoils its target at once and lands only when awaited: the worst of both timings.
void queue_copy(void* shared, const void* global);
void commit_copies();
void await_copies(int pending);

const void* exchange_bytes(const void* value, size_t size);

// The values of all 32 lanes.
template <class T> const T* exchange(T value) { return static_cast<const T*>(exchange_bytes(&value, sizeof value)); }

}  // namespace emulator
