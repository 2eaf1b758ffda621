// The passes from which metrics/ranking.py builds an exact curve without sorting every score.
#pragma once

#include "core/run.hpp"
#include "cpu/kernels.hpp"

namespace ffe {

// Copies the impostor scores to the front of `parted` and the genuine ones behind them, and returns
// how many are impostors.
template <class T> int64_t split_scores(Run& run, Span<const T> scores, Span<const std::int8_t> labels, Span<T> parted);

// Copies the scores in wanted cells to `picked`, in no order, and returns how many. Unless `counts` is
// empty, it also counts the scores in each cell.
template <class T>
int64_t sift_scores(Run& run, Span<const T> scores, CellGrid<T> grid, Span<const std::int8_t> wanted,
                    Span<int64_t> counts, Span<T> picked);

// Over all pairs from the two ascending lists: 2 where the genuine score is higher, 1 for a tie.
template <class T> int64_t doubled_wins(Run& run, Span<const T> genuine, Span<const T> impostor);

// One row for each distinct score, highest first, after a first row that accepts nothing.
struct CountTable {
  double *thresholds, *false_accepts, *true_accepts;
  int64_t rows = 0;
};

// From two ascending lists. The table needs room for all their scores and two rows more.
// With `corners_only` it is thinned as by keep_corners.
template <class T>
void tabulate(Run& run, Span<const T> genuine, Span<const T> impostor, bool corners_only, CountTable& table);

// Drops the rows that scikit-learn's roc_curve drops: those entered and left by equal steps.
void keep_corners(CountTable& table);

}  // namespace ffe
