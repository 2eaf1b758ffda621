// The inner loops, built once for each instruction set from kernels/*.hpp and chosen at run time.
// They use nothing from the standard library that could be compiled out of line.
#pragma once

#include "core/boxes.hpp"
#include "core/screen.hpp"
#include "cpu/convolution.hpp"

namespace ffe {

// Floats from one packed row to the next. The extra cache line keeps rows out of each other's cache sets.
FFE_SHARED int64_t packed_stride(int64_t dim) { return round_up(dim, kLanes) | kLanes; }

// Sizes that are whole numbers of register tiles on every instruction set.
constexpr int kStripRows = 6;
constexpr int kPanelColumns = 192;

constexpr int kMostThinRows = 10;

// A dense pair list is cut into panels of 32 vectors. For each vector of the other side, a word says
// which of the 32 it meets, and where their dot products start. Those are padded to whole groups.
constexpr int kListPanel = 32;
constexpr int kListGroup = 4;
constexpr int kListBatch = 64;  // walked vectors for each call of listed_dots
constexpr int kListScratch = (kListBatch * kListPanel + 2 * kLanes) * (kLanes + 1);

struct PanelWord {
  uint32_t members, start;
};

// What a dense list needs to know of a row.
struct RowPlace {
  int32_t slot;
  float inverse;
};

struct ListLayout {
  const RowPlace *walked, *panelled;  // by row, for the two sides
  PanelWord* words;                   // [walked slot][panel]
  int64_t panels;
  float* const* dots;  // by walked slot; words count from here
};

// Equal steps of score. Scores off either end fall in the end cells, so order is always kept.
template <class T> struct CellGrid {
  T low, scale;
  int32_t cells;

  FFE_SHARED int32_t cell(T score) const {
    return static_cast<int32_t>(lesser(greater((score - low) * scale, T{0}), static_cast<T>(cells - 1)));
  }
};

constexpr int kBoxRun = 64;

// Lays boxes out as all x1, then all y1, x2 and y2, each `pitch` long.
template <class T> FFE_SHARED void spread_corners(Span<const Box<T>> boxes, int64_t pitch, T* corners) {
  for (const Box<T>& box : boxes) {
    corners[0] = box.x1, corners[pitch] = box.y1, corners[2 * pitch] = box.x2, corners[3 * pitch] = box.y2;
    ++corners;
  }
}

template <class T> struct FloatKernels {
  // The number of genuine scores, or -1 if a score or label is unusable.
  int64_t (*split)(const T* scores, const std::int8_t* labels, int64_t size, T* genuine, T* impostor);
  // Adds 2 to each score's cell, and copies out the scores of cells whose low bit is set.
  int64_t (*sift)(const T* scores, int64_t size, CellGrid<T> grid, uint32_t* cells, T* picked);
  // Copies out the scores whose cells lie in any of the ranges, each given as first cell and length.
  int64_t (*pick)(const T* scores, int64_t size, CellGrid<T> grid, const uint32_t* ranges, int count, T* picked);
  void (*iou_row)(Box<T> box, const T* corners, int64_t pitch, int64_t count, T pixel, T* out);
  // For several boxes of one image. Reads `corners` in whole runs of kBoxRun.
  void (*best_of_rows)(Span<const Box<T>> boxes, const T* corners, int64_t pitch, int64_t count, T pixel, bool matlab,
                       int64_t* best, T* overlaps);
};

template <class Index> struct IndexKernels {
  void (*mark_pairs)(ListLayout layout, const Index* walked, const Index* panelled, int64_t count, uint32_t* bitmap);
  void (*gather_scores)(ListLayout layout, const Index* walked, const Index* panelled, int64_t count, float* scores);
};

// The 8-bit screen of core/screen.hpp. Vectors are padded with zeros to a multiple of 16.
constexpr int kScreenChunk = 256;

// A quantised row: its levels, then for each chunk the value that its sums start from.
FFE_SHARED int64_t record_words(int64_t dim) { return round_up(dim, kLanes) / 4 + ceil_div(dim, kScreenChunk); }

struct Candidate {
  uint8_t row, column;
};

struct ScreenKernels {
  // The least step at which no level and no sum can overflow.
  float (*finest_step)(const float* values, float inverse, int64_t dim);
  // Both return the bound on the residue.
  float (*quantise_row)(const float* values, float inverse, float step, int64_t dim, int32_t* record);
  float (*quantise_column)(const float* values, float inverse, float step, int64_t dim, int column, int32_t* panel);
  // Lists the cells of up to kStripRows records against a panel whose product reaches the row's floor.
  // Prefetches `ahead`, which is no larger than the panel.
  int (*screen_strip)(const int32_t* records, int height, const int32_t* panel, int width, int64_t dim,
                      const int32_t* floors, Span<const char> ahead, Candidate* candidates);
};

// Rows of pixels, each with red in its lowest byte, then green and blue.
struct Picture {
  const uint32_t* pixels;
  int32_t width, height;
};

// A network is given (value - mean) / deviation, with both in its own order of channels.
struct InputFormat {
  bool bgr, channels_last;
  float mean[3], deviation[3];
};

constexpr int kDrawsTogether = 64;
constexpr int kMostSummedTrials = 512;  // each weighs at most 49, and their sum has 16 bits

struct Kernels {
  const char* name;

  void (*convert)(const char* values, Dtype dtype, int64_t dim, float* out);
  double (*sum_squares)(const float* values, int64_t dim);
  // True only if the length is surely usable; much cheaper than sum_squares.
  bool (*plainly_usable)(const float* values, int64_t dim);
  void (*add)(const float* a, const float* b, int64_t dim, float* out);
  void (*accumulate)(const float* values, float weight, int64_t dim, double* sums);
  // `dim` is a whole number of lanes.
  double (*squared_distance)(const float* a, const float* b, int64_t dim);
  // In float64, rounded as NumPy's own operations are.
  void (*widen)(const float* values, int64_t dim, double* out);
  double (*pairwise_squares)(const double* values, int64_t dim);
  void (*divide)(double* values, int64_t dim, double divisor);
  void (*subtract)(const double* values, int64_t dim, double* from);
  uint32_t (*crc_remainder)(const char* bytes, int64_t size);

  void (*pair_dots)(const float* const* a, const float* const* b, int count, int64_t dim, float* dots);
  // kStripRows packed rows against packed columns; dots is kStripRows x kPanelColumns.
  // Prefetches `ahead` a little at a time, so that the wait for memory hides behind the arithmetic.
  void (*strip_dots)(const float* rows, const float* columns, int count, int64_t dim, Span<const char> ahead,
                     float* dots);
  // Sets a bit in passing[row] for each of kLanes columns whose product with that packed row is, but for rounding,
  // at least floors[row] times the column's length, or whose length is unusual. Returns the bits of all rows.
  uint32_t (*sketch_columns)(const float* rows, int height, const float* const* columns, int64_t dim,
                             const float* floors, Span<const char> ahead, uint32_t* passing);
  // The places of the scores that reach the cut-off. Reads whole registers past `count`.
  int (*select)(const float* dots, float inverse, const float* inverses, int count, float cutoff, int* places);
  // The dot products that `count` walked vectors, from slot `first` on, have with one packed panel.
  void (*listed_dots)(ListLayout layout, const float* walked, int64_t first, int count, int64_t panel_index,
                      const float* panel, int64_t dim, float* scratch);
  // Merges one walked vector's rows of the bitmaps into words, and returns the room that its dots need.
  uint32_t (*number_words)(const uint32_t* const* bitmaps, int count, int64_t first, int64_t panels, PanelWord* words);

  // The offsets of the delimiters in text padded to a multiple of 64; writes up to 64 entries too many.
  int64_t (*find_delimiters)(const char* text, int64_t size, uint32_t* offsets);
  int64_t (*count_bytes)(const char* text, int64_t size, char wanted);
  // Field i lies between delimiters ends[i * step - 1] and ends[i * step]. False unless all have 1 to 8 digits.
  bool (*parse_digits)(const char* text, const uint32_t* ends, int64_t step, int64_t count, int32_t* out);

  // Pixel i samples at start + steps[i], in 1/1024 pixel.
  void (*warp_row)(Picture picture, const int32_t* x_steps, const int32_t* y_steps, int32_t x_start, int32_t y_start,
                   int count, uint32_t* out);
  void (*scale_row)(const uint32_t* pixels, int count, const InputFormat& format, int64_t plane, float* out,
                    float* mirrored);
  void (*convolve)(const Convolution& layer, float* scratch);

  // The trials' total weight in each of kDrawsTogether draws, as cpu/resampling.hpp defines it.
  void (*sum_weights)(const int64_t* first, const int64_t* second, int count, bool interaction, int64_t first_draw,
                      std::int16_t* sums);

  ScreenKernels screen;  // all null where bytes cannot be multiplied quickly
  FloatKernels<float> float32;
  FloatKernels<double> float64;
  IndexKernels<int32_t> int32;
  IndexKernels<int64_t> int64;

  template <class T> FFE_SHARED const auto& of() const {
    if constexpr (sizeof(T) == 4 && T(0.5) != 0) return float32;
    if constexpr (sizeof(T) == 8 && T(0.5) != 0) return float64;
    if constexpr (sizeof(T) == 4 && T(0.5) == 0) return int32;
    if constexpr (sizeof(T) == 8 && T(0.5) == 0) return int64;
  }
};

const Kernels& kernels();

}  // namespace ffe
