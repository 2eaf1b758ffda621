// Built without ThreadSanitizer's instrumentation, since the scheduler's own state is shared freely.
#include "fibers.hpp"

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#ifdef EMULATOR_TSAN
#include <sanitizer/tsan_interface.h>
#else
#define __tsan_acquire(address) (void)(address)
#define __tsan_release(address) (void)(address)
#define __tsan_create_fiber(flags) nullptr
#define __tsan_get_current_fiber() nullptr
#define __tsan_switch_to_fiber(fiber, flags) (void)(fiber)
#endif

namespace emulator {
namespace {

constexpr int kMostThreads = 256, kWarp = 32, kMostCopies = 64;
constexpr size_t kStackBytes = 256 << 10;

struct Context {
  void* registers[5];
  void* sanitizer;
};

struct Copy {
  char* shared;
  const char* global;
  int group;
};

struct Fiber : Context {
  bool started, finished;
  Copy copies[kMostCopies];
  int queued, landed, groups;
};

struct Barrier {
  int alive, waiting;
  unsigned round;
  char tokens[2];  // what the sanitizer orders by, alternating between rounds
};

Fiber fibers[kMostThreads];
Context scheduler;
Barrier block_barrier, warp_barriers[kMostThreads / kWarp];
alignas(16) char mailboxes[kMostThreads / kWarp][2][kWarp * 32];
unsigned current, current_block, current_size, events;
char block_begun, block_ended;
void* shared_memory;
const std::function<void()>* body;

[[noreturn]] void fail(const char* cause) {
  std::fprintf(stderr, "CUDA emulator: %s\n", cause);
  std::abort();
}

// The compiler's own jumps, since swapcontext makes a system call every time.
[[gnu::noipa]] void jump(Context& to) {
  __tsan_switch_to_fiber(to.sanitizer, __tsan_switch_to_fiber_no_sync);
  __builtin_longjmp(to.registers, 1);
}

[[gnu::noipa]] void switch_context(Context& from, Context& to) {
  if (__builtin_setjmp(from.registers) == 0) jump(to);
}

void open_if_full(Barrier& barrier) {
  if (barrier.waiting < barrier.alive) return;
  barrier.waiting = 0;
  ++barrier.round;
}

void wait_at(Barrier& barrier) {
  const unsigned round = barrier.round;
  __tsan_release(&barrier.tokens[round % 2]);
  ++barrier.waiting, ++events;
  open_if_full(barrier);
  while (barrier.round == round) switch_context(fibers[current], scheduler);
  __tsan_acquire(&barrier.tokens[round % 2]);
}

void fiber_main() {
  for (;;) {
    __tsan_acquire(&block_begun);
    (*body)();
    __tsan_release(&block_ended);
    fibers[current].finished = true;
    for (Barrier* barrier : {&block_barrier, &warp_barriers[current / kWarp]}) --barrier->alive, open_if_full(*barrier);
    ++events;
    switch_context(fibers[current], scheduler);
  }
}

[[gnu::noipa]] void start(Fiber& fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = std::malloc(kStackBytes);
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fiber_main, 0);
  fiber.started = true;
  fiber.sanitizer = __tsan_create_fiber(0);
  __tsan_switch_to_fiber(fiber.sanitizer, __tsan_switch_to_fiber_no_sync);
  setcontext(&context);
}

[[gnu::noipa]] void resume(Fiber& fiber) {
  if (__builtin_setjmp(scheduler.registers) == 0) fiber.started ? jump(fiber) : start(fiber);
}

void run_block() {
  block_barrier.alive = current_size;
  for (unsigned warp = 0; warp < current_size / kWarp; ++warp) warp_barriers[warp].alive = kWarp;
  for (Fiber& fiber : fibers) fiber.finished = false, fiber.queued = fiber.landed = fiber.groups = 0;
  __tsan_release(&block_begun);
  while (block_barrier.alive > 0) {
    const unsigned before = events;
    for (unsigned warp = 0; warp < current_size / kWarp; ++warp) {
      // Each warp runs as far ahead of the others as the barriers allow.
      for (unsigned seen = events - 1; seen != events;) {
        seen = events;
        for (current = warp * kWarp; current < (warp + 1) * kWarp; ++current) {
          if (!fibers[current].finished) resume(fibers[current]);
        }
      }
    }
    if (events == before) fail("deadlock at a barrier");
  }
  __tsan_acquire(&block_ended);
}

// A plain loop: the sanitizer would report a memcpy into a mailbox as the kernel's own.
void copy_unseen(volatile char* to, const char* from, size_t size) {
  for (size_t at = 0; at < size; ++at) to[at] = from[at];
}

}  // namespace

void run_grid(unsigned blocks, int threads, int shared_bytes, const std::function<void()>& kernel) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (threads > kMostThreads || threads % kWarp != 0) fail("unsupported block size");
  scheduler.sanitizer = __tsan_get_current_fiber();
  shared_memory = std::malloc(shared_bytes);
  body = &kernel;
  current_size = threads;
  for (current_block = blocks; current_block-- > 0;) run_block();  // backwards, since no order is promised
  std::free(shared_memory);
}

unsigned thread() { return current; }
unsigned block() { return current_block; }
unsigned block_size() { return current_size; }
void* dynamic_shared() { return shared_memory; }

void sync_block() { wait_at(block_barrier); }
void sync_warp() { wait_at(warp_barriers[current / kWarp]); }

void queue_copy(void* shared, const void* global) {
  Fiber& fiber = fibers[current];
  if (fiber.queued - fiber.landed == kMostCopies) fail("too many copies in flight");
  fiber.copies[fiber.queued++ % kMostCopies] = {static_cast<char*>(shared), static_cast<const char*>(global),
                                                fiber.groups};
  memset(shared, 0x81, 16);
}

void commit_copies() { ++fibers[current].groups; }

void await_copies(int pending) {
  Fiber& fiber = fibers[current];
  for (; fiber.landed < fiber.queued; ++fiber.landed) {
    const Copy& copy = fiber.copies[fiber.landed % kMostCopies];
    if (copy.group >= fiber.groups - pending) break;
    memcpy(copy.shared, copy.global, 16);
  }
}

const void* exchange_bytes(const void* value, size_t size) {
  Barrier& barrier = warp_barriers[current / kWarp];
  if (barrier.alive != kWarp) fail("a warp operation after some lanes have returned");
  char* const mailbox = mailboxes[current / kWarp][barrier.round % 2];
  copy_unseen(mailbox + current % kWarp * size, static_cast<const char*>(value), size);
  wait_at(barrier);
  return mailbox;
}

}  // namespace emulator
