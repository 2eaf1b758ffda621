#include "core/ids.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"

namespace ffe {

IdIndex::IdIndex(Span<const int64_t> ids) {
  require(ids.size <= kMaxRows, "more than ", kMaxRows, " ids");
  if (ids.size == 0) return;
  const auto [lowest, highest] = std::minmax_element(ids.begin(), ids.end());
  const uint64_t spread = static_cast<uint64_t>(*highest) - static_cast<uint64_t>(*lowest);
  if (spread >= static_cast<uint64_t>(32 * ids.size + 4096)) {
    std::unique_copy(ids.begin(), ids.end(), std::back_inserter(distinct_));
    std::sort(distinct_.begin(), distinct_.end());
    distinct_.erase(std::unique(distinct_.begin(), distinct_.end()), distinct_.end());
    return;
  }
  table_.assign(spread + 1, -1);
  for (const int64_t id : ids) table_[id - *lowest] = 0;
  for (uint64_t slot = 0; slot <= spread; ++slot) {
    if (table_[slot] < 0) continue;
    table_[slot] = static_cast<int32_t>(distinct_.size());
    distinct_.push_back(*lowest + static_cast<int64_t>(slot));
  }
}

int32_t IdIndex::search(int64_t id) const {
  const int64_t size = std::ssize(distinct_);
  const int64_t at = count_below(distinct_.data(), size, id, false);
  return at < size && distinct_[at] == id ? static_cast<int32_t>(at) : -1;
}

bool IdIndex::find_all(Span<const int32_t> ids, int32_t* __restrict places) const {
  const int32_t* const table = table_.data();
  const uint64_t size = table_.size(), lowest = size ? distinct_.front() : 0;
  int32_t signs = 0;
  for (int64_t at = 0; at < ids.size; ++at) {
    const uint64_t slot = static_cast<uint64_t>(ids[at]) - lowest;
    signs |= places[at] = slot < size ? table[slot] : search(ids[at]);
  }
  return signs >= 0;
}

Groups group_rows(Span<const int64_t> ids) {
  const IdIndex index(ids);
  Groups groups{index.distinct(), std::vector<int64_t>(index.distinct().size() + 1), std::vector<int32_t>(ids.size)};
  for (const int64_t id : ids) ++groups.offsets[index.find(id) + 1];
  std::partial_sum(groups.offsets.begin(), groups.offsets.end(), groups.offsets.begin());
  std::vector<int64_t> next = groups.offsets;
  for (int32_t row = 0; row < ids.size; ++row) groups.order[next[index.find(ids[row])]++] = row;
  return groups;
}

}  // namespace ffe
