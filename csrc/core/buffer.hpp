#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "core/portable.hpp"

namespace ffe {

// Uninitialised scratch memory on a cache line. Large blocks ask for huge pages, which fault in far faster.
template <class T> class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t size) { reserve(size); }

  // Growing discards the contents.
  T* reserve(int64_t size) {
    if (size <= capacity_) return data();
    constexpr int64_t kHugePage = 2 << 20;
    const int64_t bytes = size * static_cast<int64_t>(sizeof(T));
    const int64_t alignment = bytes >= kHugePage ? kHugePage : 64;
    memory_.reset(static_cast<T*>(std::aligned_alloc(alignment, round_up(bytes, alignment))));
    capacity_ = memory_ ? size : 0;
    if (!memory_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (alignment == kHugePage) madvise(data(), round_up(bytes, alignment), MADV_HUGEPAGE);
#endif
    return data();
  }

  T* data() const { return memory_.get(); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  struct Free {
    void operator()(T* memory) const { std::free(memory); }
  };
  std::unique_ptr<T, Free> memory_;
  int64_t capacity_ = 0;
};

}  // namespace ffe
