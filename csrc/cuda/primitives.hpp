// Sorts and scans of device arrays. CUB does them; tests/emulator has host versions.
#pragma once

#include "core/portable.hpp"

namespace ffe {

template <class Key> void sort_keys(const Key* keys, Key* sorted, int64_t size);

// Stable, on the lowest `bits` bits of the keys.
template <class Key, class Value>
void sort_pairs(const Key* keys, Key* sorted_keys, const Value* values, Value* sorted_values, int64_t size, int bits);

void exclusive_sum(const int32_t* values, int32_t* sums, int64_t size);

}  // namespace ffe
