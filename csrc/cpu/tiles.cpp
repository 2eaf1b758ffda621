// The tile driver: feeds a reducer every score that reaches the reducer's cut-offs.
#include "core/backend.hpp"
#include "cpu/vectors.hpp"

namespace ffe {
namespace {

constexpr int64_t kTaskRows = 128 * kStripRows;  // repays packing a panel, and ends soon enough for Ctrl-C
constexpr int64_t kMostTaskPanels = 10;
constexpr int64_t kHitBatch = 4096;

std::vector<float> inverse_lengths(Run& run, const Matrix& matrix) {
  std::vector<float> inverses(matrix.rows + kLanes);
  measure_rows(run, matrix, [](int64_t) { return true; }, [&](int64_t row, float inverse) { inverses[row] = inverse; });
  return inverses;
}

// Packs `slots` rows from `first` on, repeating the last row where the matrix ends.
void pack_rows(const Kernels& simd, const Matrix& matrix, int64_t first, int64_t slots, float* out) {
  for (int64_t slot = 0; slot < slots; ++slot) {
    pack_row(simd, matrix, std::min(first + slot, matrix.rows - 1), out + slot * packed_stride(matrix.dim));
  }
}

struct TileWork {
  const Comparison& comparison;
  Reducer& reducer;
  const std::vector<float> row_inverses, column_inverses;

  // One panel of columns stays in the second-level cache while strips of rows pass over it.
  void cover(int64_t first_row, int64_t last_row, int64_t first_column, int width, float* panel) const {
    const Kernels& simd = kernels();
    const Matrix& rows = comparison.rows;
    float* const strip = panel + kPanelColumns * packed_stride(rows.dim);
    pack_rows(simd, comparison.columns, first_column, round_up(width, kLanes), panel);
    float cutoffs[kTaskRows];
    reducer.cutoffs(first_row, {cutoffs, last_row - first_row});
    std::vector<Hit> hits;
    for (int64_t top = first_row; top < last_row; top += kStripRows) {
      alignas(64) float strip_dots[kStripRows * kPanelColumns];
      pack_rows(simd, rows, top, kStripRows, strip);
      simd.strip_dots(strip, panel, width, rows.dim, strip_dots);
      for (int64_t row = top; row < std::min(top + kStripRows, last_row); ++row) {
        const float *dots = strip_dots + (row - top) * kPanelColumns, *inverses = &column_inverses[first_column];
        const float cutoff = cutoffs[row - first_row];
        int places[kPanelColumns];
        const int found = simd.select(dots, row_inverses[row], inverses, width, cutoff, places);
        for (const int place : Span<int>{places, found}) {
          const Hit hit{static_cast<int32_t>(row), static_cast<int32_t>(first_column + place),
                        cosine(dots[place], row_inverses[row], inverses[place])};
          if (hit.score >= cutoff && comparison.filter.admits(hit.row, hit.column)) hits.push_back(hit);
        }
      }
      if (std::ssize(hits) < kHitBatch && top + kStripRows < last_row) continue;
      if (!hits.empty()) reducer.add({hits.data(), std::ssize(hits)});
      hits.clear();
    }
  }
};

}  // namespace

void reduce(Run& run, const Comparison& comparison, Reducer& reducer) {
  const TileWork work{comparison, reducer, inverse_lengths(run, comparison.rows), inverse_lengths(run, comparison.columns)};
  const int64_t rows = comparison.rows.rows, columns = comparison.columns.rows, bands = ceil_div(rows, kTaskRows);
  const int64_t panels = bands * ceil_div(columns, kPanelColumns);
  const int64_t span = kPanelColumns * std::clamp<int64_t>(panels / (8 * run.threads), 1, kMostTaskPanels);
  std::vector<Buffer<float>> workspaces(run.threads);

  parallel_for(run, bands * ceil_div(columns, span), [&](int64_t task, int worker) {
    float* const packed = workspaces[worker].reserve((kPanelColumns + kStripRows) * packed_stride(comparison.rows.dim));
    const int64_t first_row = task % bands * kTaskRows, last_column = std::min(columns, (task / bands + 1) * span);
    for (int64_t column = task / bands * span, width; column < last_column; column += width) {
      // A narrow first panel sets the cut-offs at the price of few hits.
      width = std::min<int64_t>(column == 0 ? kLanes : kPanelColumns, last_column - column);
      const int64_t last_row = std::min({first_row + kTaskRows, rows, comparison.filter.upper_triangle ? column + width : rows});
      if (first_row < last_row) work.cover(first_row, last_row, column, static_cast<int>(width), packed);
    }
  });
}

}  // namespace ffe
