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

// The lengths and levels of a matrix that is searched many times, in the form of the back end that made them.
struct PreparedColumns {
  virtual ~PreparedColumns() = default;
};

struct ScoreMatrix {
  Matrix rows, columns;
  PairFilter filter;
  bool euclidean = false;                     // scores are those of cpu/euclidean.hpp, which only the CPU has
  const PreparedColumns* prepared = nullptr;  // made from `columns`; never with the upper triangle
};

// Each probe's standing against a gallery whose mates the filter leaves out. A mate may lie outside this
// gallery (an index below 0 or past its end), so the counts of several galleries add up to those of their union.
struct MateRanks {
  Span<const int64_t> offsets;  // each probe's mates, best first
  Span<const float> mate_scores;
  Span<const int32_t> mates;
  Span<int64_t> ahead;        // for each mate, the impostors that rank between it and the mate before it
  Span<float> best_impostor;  // for each probe

  FFE_SHARED float cutoff(int64_t row) const {
    return offsets[row + 1] > offsets[row] ? lesser(mate_scores[offsets[row + 1] - 1], best_impostor[row])
                                           : best_impostor[row];
  }

  // The first mate that the hit ranks before, or -1.
  FFE_SHARED int64_t first_outranked(Hit hit) const {
    int64_t low = offsets[hit.row], high = offsets[hit.row + 1];
    while (low < high) {
      const int64_t mate = (low + high) / 2;
      const bool before = mates[mate] < 0 ? hit.score > mate_scores[mate]
                                          : rank_key(hit.score, hit.column) < rank_key(mate_scores[mate], mates[mate]);
      before ? high = mate : low = mate + 1;
    }
    return low < offsets[hit.row + 1] ? low : -1;
  }
};

// The highest of the ascending thresholds that accepts a score, or -1.
FFE_SHARED int64_t threshold_bin(Span<const float> thresholds, float score) {
  return count_below(thresholds.data, thresholds.size, score, true) - 1;
}

}  // namespace ffe
