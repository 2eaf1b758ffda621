// The passes over a dense pair list.
#pragma once

#include "cpu/kernels/products.hpp"

namespace ffe::FFE_ISA {

template <class Index>
void mark_pairs(ListLayout layout, const Index* walked, const Index* panelled, int64_t count, uint32_t* bitmap) {
  const auto mark = [&](int64_t pair) {
    const uint32_t slot = layout.panelled[panelled[pair]].slot;
    bitmap[layout.walked[walked[pair]].slot * layout.panels + slot / kListPanel] |= 1u << slot % kListPanel;
  };
  // Neighbours often share a word and would wait for each other, so two halves of the list alternate.
  for (int64_t pair = 0; pair < count / 2; ++pair) mark(pair), mark(count / 2 + pair);
  if (count % 2) mark(count - 1);
}

inline uint32_t number_words(const uint32_t* const* bitmaps, int count, int64_t first, int64_t panels,
                             PanelWord* words) {
  uint32_t start = 0;
  for (int64_t cell = first; cell < first + panels; ++cell) {
    uint32_t members = 0;
    for (int bitmap = 0; bitmap < count; ++bitmap) members |= bitmaps[bitmap][cell];
    words[cell] = {members, start};
    start += (__builtin_popcount(members) + kListGroup - 1) & -kListGroup;
  }
  return start;
}

// Pairs that share their walked vector, which is then loaded once for all of them.
struct Group {
  float* dots;
  uint8_t walked, members[kListGroup];
};

FFE_SHARED int form_groups(ListLayout layout, int64_t first, int count, int64_t panel, Group* groups) {
  Group* next = groups;
  for (int row = 0; row < count; ++row) {
    const PanelWord* const word = layout.words + (first + row) * layout.panels + panel;
    __builtin_prefetch(word + 1 + kListBatch * layout.panels);
    float* dots = layout.dots[first + row] + word->start;
    for (uint32_t members = word->members; members; ++next, dots += kListGroup) {
      next->dots = dots;
      next->walked = static_cast<uint8_t>(row);
      FFE_UNROLL
      for (int i = 0; i < kListGroup; ++i, members &= members - 1) {
        next->members[i] = static_cast<uint8_t>(__builtin_ctz(members | 1u << 31));
      }
    }
  }
  for (int spare = 0; spare < kListGroups; ++spare) next[spare] = {};
  return static_cast<int>(next - groups);
}

// One half of the panel stays in the first-level cache while every group passes over it.
inline void listed_dots(ListLayout layout, const float* walked, int64_t first_row, int count, int64_t panel_index,
                        const float* panel, int64_t dim, float* scratch) {
  constexpr int kPairs = kListGroups * kListGroup;
  Group groups[kListBatch * kListPanel / kListGroup + kListGroups];
  const int group_count = form_groups(layout, first_row, count, panel_index, groups);
  const int64_t stride = packed_stride(dim);
  float* const dots = scratch + kListScratch / (kLanes + 1) * kLanes;

  const auto half = [&](int64_t begin, int64_t end, bool second) __attribute__((always_inline)) {
    for (int first = 0; first < group_count; first += kListGroups) {
      const float *shared[kListGroups], *members[kPairs];
      FFE_UNROLL
      for (int i = 0; i < kPairs; ++i) {
        shared[i / kListGroup] = walked + groups[first + i / kListGroup].walked * stride;
        members[i] = panel + groups[first + i / kListGroup].members[i % kListGroup] * stride;
      }
      __builtin_prefetch(groups[first].dots, 1);
      Lanes sums[kPairs] = {};
      for (int64_t at = begin; at < end; at += kLanes) {
        FFE_UNROLL
        for (int i = 0; i < kPairs * kParts; ++i) {
          const int part = i / kPairs, pair = i % kPairs;
          const int64_t offset = at + part * kWidth;
          sums[pair][part] =
              fma(load(shared[pair / kListGroup] + offset), load(members[pair] + offset), sums[pair][part]);
        }
      }
      FFE_UNROLL
      for (int i = 0; i < kPairs; ++i) keep_half(scratch + (first * kListGroup + i) * kLanes, sums[i], second);
    }
  };
  for_each_half(dim, half, [&](bool later) { sum_lanes(scratch, group_count * kListGroup, later, dots); });
  for (int group = 0; group < group_count; ++group) {
    memcpy(groups[group].dots, dots + group * kListGroup, kListGroup * sizeof(float));
  }
}

// In stages, so that a list in random order keeps many cache misses in flight.
template <class Index>
void gather_scores(ListLayout layout, const Index* walked, const Index* panelled, int64_t count, float* scores) {
  constexpr int kBatch = 256;
  float dots[kBatch], walked_inverses[kBatch], member_inverses[kBatch];
  const float* sources[kBatch];
  for (int64_t first = 0; first < count; first += kBatch) {
    const int size = static_cast<int>(lesser<int64_t>(kBatch, count - first));
    for (int i = 0; i < size; ++i) {
      const RowPlace row = layout.walked[walked[first + i]], member = layout.panelled[panelled[first + i]];
      const uint32_t slot = member.slot;
      const PanelWord word = layout.words[row.slot * layout.panels + slot / kListPanel];
      const uint32_t before = word.members & ((1u << slot % kListPanel) - 1);
      sources[i] = layout.dots[row.slot] + word.start + __builtin_popcount(before);
      walked_inverses[i] = row.inverse, member_inverses[i] = member.inverse;
    }
    for (int i = 0; i < size; ++i) dots[i] = *sources[i];
    for (int i = 0; i < size; ++i) scores[first + i] = cosine(dots[i], walked_inverses[i], member_inverses[i]);
  }
}

}  // namespace ffe::FFE_ISA
