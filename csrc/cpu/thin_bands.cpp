#include "cpu/thin_bands.hpp"

#include "cpu/vectors.hpp"

namespace ffe {

// One pass gives each column's rough products with the rows and with itself. Only where those may reach a
// cut-off is the score worked out by its definition.
void cover_thin_band(const ScoreMatrix& score_matrix, int64_t first_row, int height, int64_t first_column,
                     int64_t last_column, Reducer& reducer) {
  const Kernels& simd = kernels();
  const Matrix &rows = score_matrix.rows, &columns = score_matrix.columns;
  const int64_t dim = rows.dim, padded = round_up(dim, kLanes), stride = packed_stride(dim);
  const float margin = static_cast<float>(dim + 256) * 0x1p-22f;  // for rounding, in any order of the sums
  const Buffer<float> band(height * stride), spare(kLanes * stride);
  float row_inverses[kMostThinRows], cutoffs[kMostThinRows];
  for (int row = 0; row < height; ++row) {
    pack_row(simd, rows, first_row + row, &band[row * stride]);
    row_inverses[row] = checked_inverse(simd, &band[row * stride], dim, rows.name, first_row + row);
  }

  std::vector<Hit> hits;
  for (int64_t first = first_column, batches = 0; first < last_column; first += kLanes, ++batches) {
    if (!hits.empty() || batches % 64 == 0) {
      reducer.add({hits.data(), std::ssize(hits)});
      hits.clear();
      reducer.cutoffs(first_row, {cutoffs, height});
    }
    const int count = static_cast<int>(std::min<int64_t>(kLanes, last_column - first));
    const float* values[kLanes];
    for (int at = 0; at < kLanes; ++at) {
      values[at] = at < count ? float_row(simd, columns, first + at, &spare[at * stride]) : values[0];
    }
    float floors[kMostThinRows];
    for (int row = 0; row < height; ++row) floors[row] = (cutoffs[row] - margin) / row_inverses[row];
    const bool has_more = first + 2 * kLanes <= columns.rows && columns.stride == columns.row_bytes();
    const Span<const char> next{columns.row(first + count), has_more ? kLanes * columns.stride : 0};
    uint32_t passing[kMostThinRows];
    const uint32_t busy = simd.sketch_columns(band.data(), height, values, padded, floors, next, passing);

    for (uint32_t left = busy & ((1u << count) - 1); left; left &= left - 1) {
      const int at = __builtin_ctz(left);
      const float inverse = checked_inverse(simd, values[at], dim, columns.name, first + at);
      for (int row = 0; row < height; ++row) {
        if (!(passing[row] >> at & 1) || !score_matrix.filter.admits(first_row + row, first + at)) continue;
        const float* const row_values = &band[row * stride];
        float dots[kLanes];
        simd.pair_dots(&row_values, &values[at], 1, padded, dots);
        const float score = cosine(dots[0], row_inverses[row], inverse);
        if (score < cutoffs[row]) continue;
        hits.push_back({static_cast<int32_t>(first_row + row), static_cast<int32_t>(first + at), score});
      }
    }
  }
  reducer.add({hits.data(), std::ssize(hits)});
}

}  // namespace ffe
