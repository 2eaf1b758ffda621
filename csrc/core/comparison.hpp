// What a search compares, and the rules of the reducers that run on both back ends.
#pragma once

#include "core/score.hpp"
#include "core/views.hpp"

namespace ffe {

// Which cells of the score matrix count.
struct PairFilter {
  bool upper_triangle = false;                    // one set against itself: each pair once
  Span<const int32_t> row_labels, column_labels;  // if given, impostor pairs only

  FFE_SHARED bool admits(int64_t row, int64_t column) const {
    return (!upper_triangle || column > row) && (row_labels.size == 0 || row_labels[row] != column_labels[column]);
  }
};

struct Comparison {
  Matrix rows, columns;
  PairFilter filter;
};

// Each probe's standing against a gallery. A mate may lie outside this gallery (an index below 0 or
// past its end), which lets the counts of several galleries add up to the rank in their union.
struct MateRanks {
  Span<const float> mate_scores;  // infinity for a probe with no mate
  Span<const int32_t> mates;
  Span<int64_t> ahead;        // how many gallery rows rank before the mate
  Span<float> best_impostor;  // the highest score of any other gallery row

  FFE_SHARED float cutoff(int64_t row) const { return lesser(mate_scores[row], best_impostor[row]); }
  FFE_SHARED bool is_mate(Hit hit) const { return hit.column == mates[hit.row]; }
  FFE_SHARED bool outranks_mate(Hit hit) const {
    return mates[hit.row] < 0 ? hit.score > mate_scores[hit.row]
                              : rank_key(hit.score, hit.column) < rank_key(mate_scores[hit.row], mates[hit.row]);
  }
};

// The highest of the ascending thresholds that accepts a score, which must reach the first.
FFE_SHARED int64_t threshold_bin(Span<const float> thresholds, float score) {
  return count_below(thresholds.data, thresholds.size, score, true) - 1;
}

}  // namespace ffe
