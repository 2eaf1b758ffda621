// The columns of a search, a panel at a time: made ready on the way, or once for many searches.
#pragma once

#include "core/score_matrix.hpp"
#include "cpu/vectors.hpp"

namespace ffe {

FFE_SHARED int64_t panel_words(int64_t dim) { return kPanelColumns * round_up(dim, kLanes) / 4; }

// Levels suit only the instruction set that made them, so the searches keep to that one.
struct PreparedPanels final : PreparedColumns {
  const Kernels& simd = kernels();
  std::vector<float> inverses;
  std::vector<Quantisation> quantisations;
  Buffer<int32_t> levels;
};

class Panel {
 public:
  Panel(const Kernels& simd, const Matrix& columns, const PreparedPanels* prepared);

  // A prepared panel starts on a multiple of kPanelColumns.
  void load(int64_t first, int width, bool with_levels);

  int64_t first() const { return first_; }
  int width() const { return width_; }
  const float* inverses() const { return inverses_; }
  const int32_t* levels() const { return levels_; }
  Quantisation quantisation() const { return quantisation_; }

  // All the columns as float32, `packed_stride` apart and padded to whole lanes of them.
  const float* packed();

  // One column as float32. It stays valid for kLanes calls.
  const float* column(int at);

  // The bytes that the next panel will read first, if they adjoin.
  Span<const char> upcoming(bool with_levels) const;

 private:
  void pack(bool measures, bool with_levels);

  const Kernels& simd_;
  const Matrix& columns_;
  const PreparedPanels* const prepared_;
  const int64_t stride_ = packed_stride(columns_.dim);

  int64_t first_ = 0;
  int width_ = 0;
  bool is_packed_ = false;
  int64_t next_spare_ = 0;
  const float* inverses_ = own_inverses_;
  const int32_t* levels_ = nullptr;
  Quantisation quantisation_{};
  float own_inverses_[kPanelColumns] = {};
  Buffer<int32_t> own_levels_;
  Buffer<float> floats_, spare_;
};

}  // namespace ffe
