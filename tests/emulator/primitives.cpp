// Host versions of the sorts and scans that CUB does on a GPU.
#include "cuda/primitives.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/score.hpp"

namespace ffe {

template <class Key> void sort_keys(const Key* keys, Key* sorted, int64_t size) {
  std::sort(sorted, std::copy_n(keys, size, sorted));
}

template <class Key, class Value>
void sort_pairs(const Key* keys, Key* sorted_keys, const Value* values, Value* sorted_values, int64_t size, int bits) {
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  const uint64_t mask = ~uint64_t{0} >> (64 - bits);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return (keys[a] & mask) < (keys[b] & mask); });
  for (int64_t at = 0; at < size; ++at) sorted_keys[at] = keys[order[at]], sorted_values[at] = values[order[at]];
}

void exclusive_sum(const int32_t* values, int32_t* sums, int64_t size) {
  std::exclusive_scan(values, values + size, sums, 0);
}

template void sort_keys(const float*, float*, int64_t);
template void sort_keys(const double*, double*, int64_t);
template void sort_pairs(const RankKey*, RankKey*, const uint32_t*, uint32_t*, int64_t, int);
template void sort_pairs(const uint32_t*, uint32_t*, const RankKey*, RankKey*, int64_t, int);

}  // namespace ffe
