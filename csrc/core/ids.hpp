#pragma once

#include <vector>

#include "core/views.hpp"

namespace ffe {

// Numbers the distinct ids of a list 0, 1, ... in ascending order.
class IdIndex {
 public:
  explicit IdIndex(Span<const int64_t> ids);

  const std::vector<int64_t>& distinct() const { return distinct_; }

  // -1 for an id that is not in the list.
  int32_t find(int64_t id) const {
    if (table_.empty()) return search(id);
    const uint64_t slot = static_cast<uint64_t>(id) - static_cast<uint64_t>(distinct_.front());
    return slot < table_.size() ? table_[slot] : -1;
  }

  // False if any is missing.
  bool find_all(Span<const int32_t> ids, int32_t* places) const;

 private:
  int32_t search(int64_t id) const;

  std::vector<int64_t> distinct_;
  std::vector<int32_t> table_;  // by id, from the lowest; empty where ids are spread too widely
};

// Group g has the id ids[g] and the rows order[offsets[g]:offsets[g + 1]], ascending.
struct Groups {
  std::vector<int64_t> ids, offsets;
  std::vector<int32_t> order;
};

Groups group_rows(Span<const int64_t> ids);

}  // namespace ffe
