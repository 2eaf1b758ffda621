#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "core/score.hpp"
#include "cuda/primitives.hpp"
#include "cuda/runtime.cuh"

namespace ffe {
namespace {

// CUB is called twice: once to size its scratch memory, once to work.
template <class Call> void with_scratch(const Call& call) {
  size_t bytes = 0;
  check(call(nullptr, bytes));
  const DeviceArray<char> scratch(static_cast<int64_t>(bytes) + 1);
  check(call(scratch.data(), bytes));
}

}  // namespace

template <class Key> void sort_keys(const Key* keys, Key* sorted, int64_t size) {
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, sorted, static_cast<int32_t>(size));
  });
}

template <class Key, class Value>
void sort_pairs(const Key* keys, Key* sorted_keys, const Value* values, Value* sorted_values, int64_t size, int bits) {
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, values, sorted_values,
                                           static_cast<int32_t>(size), 0, bits);
  });
}

void exclusive_sum(const int32_t* values, int32_t* sums, int64_t size) {
  with_scratch([&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, values, sums, static_cast<uint32_t>(size));
  });
}

template void sort_keys(const float*, float*, int64_t);
template void sort_keys(const double*, double*, int64_t);
template void sort_pairs(const RankKey*, RankKey*, const uint32_t*, uint32_t*, int64_t, int);
template void sort_pairs(const uint32_t*, uint32_t*, const RankKey*, RankKey*, int64_t, int);

}  // namespace ffe
