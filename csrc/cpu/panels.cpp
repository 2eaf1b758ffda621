#include "cpu/panels.hpp"

#include "core/backend.hpp"

namespace ffe {
namespace {

void prefetch_row(const Matrix& matrix, int64_t row) {
  if (row >= matrix.rows) return;
  const char* const values = matrix.row(row);
  for (int64_t at = 0, bytes = std::min<int64_t>(matrix.row_bytes(), 4096); at < bytes; at += 64) {
    __builtin_prefetch(values + at, 0, 2);
  }
}

}  // namespace

Panel::Panel(const Kernels& simd, const Matrix& columns, const PreparedPanels* prepared)
    : simd_(simd), columns_(columns), prepared_(prepared) {}

void Panel::load(int64_t first, int width, bool with_levels) {
  first_ = first;
  width_ = width;
  is_packed_ = false;
  if (prepared_) {
    inverses_ = &prepared_->inverses[first];
    if (!with_levels) return;
    levels_ = &prepared_->levels[first / kPanelColumns * panel_words(columns_.dim)];
    quantisation_ = prepared_->quantisations[first / kPanelColumns];
    return;
  }
  quantisation_ = {};
  pack(true, with_levels);
  if (!with_levels) return;
  levels_ = own_levels_.reserve(panel_words(columns_.dim));
  for (int at = 0; at < width; ++at) {
    prefetch_row(columns_, first + width + at);
    const float residue = simd_.screen.quantise_column(&floats_[at * stride_], inverses_[at], quantisation_.step,
                                                       columns_.dim, at, own_levels_.data());
    quantisation_.residue = std::max(quantisation_.residue, residue);
  }
}

void Panel::pack(bool measures, bool with_levels) {
  float* const floats = floats_.reserve(kPanelColumns * stride_);
  for (int at = 0; at < width_; ++at) {
    float* const values = floats + at * stride_;
    prefetch_row(columns_, first_ + at + 4);
    pack_row(simd_, columns_, first_ + at, values);
    if (measures) own_inverses_[at] = checked_inverse(simd_, values, columns_.dim, columns_.name, first_ + at);
    if (!with_levels) continue;
    quantisation_.step = std::max(quantisation_.step, simd_.screen.finest_step(values, inverses_[at], columns_.dim));
  }
  std::fill(floats + width_ * stride_, floats + round_up(width_, kLanes) * stride_, 0.0f);
  is_packed_ = true;
}

const float* Panel::packed() {
  if (!is_packed_) pack(false, false);
  return floats_.data();
}

const float* Panel::column(int at) {
  if (is_packed_) return &floats_[at * stride_];
  prefetch_row(columns_, first_ + at);
  return float_row(simd_, columns_, first_ + at, spare_.reserve(kLanes * stride_) + next_spare_++ % kLanes * stride_);
}

Span<const char> Panel::upcoming(bool with_levels) const {
  const int64_t next = first_ + width_;
  if (next >= columns_.rows) return {};
  if (with_levels) {
    if (!prepared_) return {};  // `load` has fetched them while it quantised
    const int64_t words = panel_words(columns_.dim);
    return {reinterpret_cast<const char*>(levels_ + words), words * 4};
  }
  if (columns_.stride != columns_.row_bytes()) return {};
  return {columns_.row(next), std::min<int64_t>(kPanelColumns, columns_.rows - next) * columns_.stride};
}

std::unique_ptr<PreparedColumns> prepare_columns(Run& run, const Matrix& columns) {
  auto prepared = std::make_unique<PreparedPanels>();
  const bool with_levels = prepared->simd.screen.screen_strip;
  const int64_t panels = ceil_div(columns.rows, kPanelColumns);
  const int64_t words = with_levels ? panel_words(columns.dim) : 0;
  prepared->inverses.resize(panels * kPanelColumns);
  prepared->quantisations.resize(panels);
  prepared->levels.reserve(panels * words);
  parallel_ranges(run, panels, ceil_div(1 << 15, columns.dim), [&](int64_t first, int64_t last, int) {
    Panel panel(prepared->simd, columns, nullptr);
    for (int64_t index = first; index < last; ++index) {
      const int64_t column = index * kPanelColumns;
      panel.load(column, static_cast<int>(std::min<int64_t>(kPanelColumns, columns.rows - column)), with_levels);
      std::copy_n(panel.inverses(), panel.width(), &prepared->inverses[column]);
      std::copy_n(panel.levels(), words, prepared->levels.data() + index * words);
      prepared->quantisations[index] = panel.quantisation();
    }
  });
  return prepared;
}

}  // namespace ffe
