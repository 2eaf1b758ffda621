// A search for so few rows that the columns are best read once, where they are.
#pragma once

#include "core/reducers.hpp"
#include "core/score_matrix.hpp"

namespace ffe {

// For up to kMostThinRows rows, under the cosine.
void cover_thin_band(const ScoreMatrix& score_matrix, int64_t first_row, int height, int64_t first_column,
                     int64_t last_column, Reducer& reducer);

}  // namespace ffe
