// Cosines of listed pairs. A dense list is turned into a bitmap, so that its order does not matter
// and vectors are reused from the cache; a sparse one is scored pair by pair.
#include <numeric>
#include <utility>

#include "core/backend.hpp"
#include "cpu/vectors.hpp"

namespace ffe {
namespace {

constexpr int64_t kGrain = 1 << 16;
constexpr int64_t kCellsPerPair = 128;  // an emptier bitmap costs more than it saves
constexpr int kMostBitmaps = 4;
constexpr int kTaskPanels = 8;

// The rows that one side of the list names.
struct Side {
  std::vector<uint8_t> used;
  std::vector<int32_t> rows;
  std::vector<RowPlace> places;

  void number_rows() {
    places.resize(used.size());
    for (int32_t row = 0; row < std::ssize(used); ++row) {
      if (!used[row]) continue;
      places[row].slot = static_cast<int32_t>(rows.size());
      rows.push_back(row);
    }
  }
};

template <class Index> Side find_rows(Run& run, Span<const Index> indices, int64_t rows) {
  Side side{std::vector<uint8_t>(rows), {}, {}};
  parallel_ranges(run, indices.size, kGrain, [&, used = side.used.data()](int64_t first, int64_t last, int) {
    const Index* const listed = indices.data;
    const uint64_t limit = rows;
    for (int64_t pair = first; pair < last; ++pair) {
      if (static_cast<uint64_t>(listed[pair]) >= limit) refuse_pair(pair, rows);
      // Threads share a cache line only until its flags are set.
      uint8_t* const flag = used + listed[pair];
      if (!__atomic_load_n(flag, __ATOMIC_RELAXED)) __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
    }
  });
  side.number_rows();
  return side;
}

template <class Index>
void score_sparse(Run& run, const Matrix& vectors, PairList<Index> pairs, const Side& left, const Side& right,
                  Span<float> scores) {
  const Kernels& simd = kernels();
  const int64_t padded = round_up(vectors.dim, kLanes);
  parallel_ranges(run, scores.size, ceil_div(1 << 20, padded), [&](int64_t first, int64_t last, int) {
    const Buffer<float> spare(2 * kLanes * padded);
    for (; first < last; first += kLanes) {
      const int count = static_cast<int>(std::min<int64_t>(kLanes, last - first));
      const float *a[kLanes], *b[kLanes];
      for (int i = 0; i < count; ++i) {
        a[i] = float_row(simd, vectors, pairs.left[first + i], &spare[2 * i * padded]);
        b[i] = float_row(simd, vectors, pairs.right[first + i], &spare[(2 * i + 1) * padded]);
      }
      float dots[kLanes];
      simd.pair_dots(a, b, count, padded, dots);
      for (int i = 0; i < count; ++i) {
        scores[first + i] =
            cosine(dots[i], left.places[pairs.left[first + i]].inverse, right.places[pairs.right[first + i]].inverse);
      }
    }
  });
}

// The left side, which has fewer rows, is walked past panels of the right.
template <class Index> class DenseList {
 public:
  DenseList(Run& run, const Matrix& vectors, PairList<Index> pairs, const Side& left, const Side& right)
      : run_(run), vectors_(vectors), pairs_(pairs), left_(left), right_(right) {}

  void score(Span<float> scores) {
    lay_out();
    multiply();
    parallel_ranges(run_, scores.size, kGrain, [&](int64_t first, int64_t last, int) {
      simd_.of<Index>().gather_scores(layout_, &pairs_.left[first], &pairs_.right[first], last - first, &scores[first]);
    });
  }

 private:
  void lay_out() {
    const int64_t size = pairs_.left.size, cells = panels_ * walked_;
    Run few{.threads = std::min(run_.threads, kMostBitmaps), .on_tick = run_.on_tick};
    std::vector<Buffer<uint32_t>> bitmaps(few.threads);
    parallel_ranges(few, size, kGrain, [&](int64_t first, int64_t last, int worker) {
      if (!bitmaps[worker].data()) std::fill_n(bitmaps[worker].reserve(cells), cells, 0);
      simd_.of<Index>().mark_pairs(layout_, &pairs_.left[first], &pairs_.right[first], last - first,
                                   bitmaps[worker].data());
    });
    std::vector<const uint32_t*> filled;
    for (const Buffer<uint32_t>& bitmap : bitmaps) {
      if (bitmap.data()) filled.push_back(bitmap.data());
    }

    std::vector<int64_t> sizes(walked_);
    parallel_ranges(run_, walked_, ceil_div(kGrain, panels_), [&](int64_t first, int64_t last, int) {
      for (int64_t row = first; row < last; ++row) {
        sizes[row] =
            simd_.number_words(filled.data(), static_cast<int>(filled.size()), row * panels_, panels_, words_.data());
      }
    });
    float* next = dots_.reserve(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
    for (int64_t row = 0; row < walked_; ++row) row_dots_[row] = std::exchange(next, next + sizes[row]);
  }

  void multiply() {
    const int64_t stride = packed_stride(vectors_.dim), columns = std::ssize(right_.rows);
    const Buffer<float> walked(walked_ * stride);
    parallel_ranges(run_, walked_, 1024, [&](int64_t first, int64_t last, int) {
      for (int64_t slot = first; slot < last; ++slot)
        pack_row(simd_, vectors_, left_.rows[slot], &walked[slot * stride]);
    });
    std::vector<Buffer<float>> workspaces(run_.threads);
    const int64_t grain = std::clamp<int64_t>(panels_ / (4 * run_.threads), 1, kTaskPanels);
    parallel_ranges(run_, panels_, grain, [&](int64_t first, int64_t last, int worker) {
      const bool fresh = !workspaces[worker].data();
      float* const scratch = workspaces[worker].reserve(round_up(kListScratch, kLanes) + grain * kListPanel * stride);
      if (fresh) std::fill_n(scratch, kListScratch, 0.0f);
      float* const packed = scratch + round_up(kListScratch, kLanes);
      for (int64_t slot = first * kListPanel; slot < last * kListPanel; ++slot) {
        pack_row(simd_, vectors_, right_.rows[std::min(slot, columns - 1)],
                 packed + (slot - first * kListPanel) * stride);
      }
      for (int64_t row = 0; row < walked_; row += kListBatch) {
        for (int64_t panel = first; panel < last; ++panel) {
          simd_.listed_dots(layout_, &walked[row * stride], row,
                            static_cast<int>(std::min<int64_t>(kListBatch, walked_ - row)), panel,
                            packed + (panel - first) * kListPanel * stride, vectors_.dim, scratch);
        }
      }
    });
  }

  Run& run_;
  const Matrix& vectors_;
  const PairList<Index> pairs_;
  const Side &left_, &right_;
  const Kernels& simd_ = kernels();
  const int64_t walked_ = std::ssize(left_.rows), panels_ = ceil_div(std::ssize(right_.rows), kListPanel);
  Buffer<PanelWord> words_{panels_ * walked_};
  Buffer<float> dots_;
  Buffer<float*> row_dots_{walked_};
  const ListLayout layout_{left_.places.data(), right_.places.data(), words_.data(), panels_, row_dots_.data()};
};

}  // namespace

template <class Index> void pair_scores(Run& run, const Matrix& vectors, PairList<Index> pairs, Span<float> scores) {
  if (scores.size == 0) return;
  Side left = find_rows(run, pairs.left, vectors.rows), right = find_rows(run, pairs.right, vectors.rows);
  measure_rows(
      run, vectors, [&](int64_t row) { return left.used[row] || right.used[row]; },
      [&](int64_t row, float inverse) { left.places[row].inverse = right.places[row].inverse = inverse; });
  if (left.rows.size() > right.rows.size()) {
    std::swap(left, right);
    std::swap(pairs.left, pairs.right);
  }
  const int64_t cells = std::ssize(left.rows) * round_up(std::ssize(right.rows), kListPanel);
  const bool reuses_rows = scores.size >= 4 * std::ssize(right.rows);
  if (reuses_rows && cells <= kCellsPerPair * scores.size) {
    DenseList<Index>(run, vectors, pairs, left, right).score(scores);
  } else {
    score_sparse(run, vectors, pairs, left, right, scores);
  }
}

template void pair_scores(Run&, const Matrix&, PairList<int32_t>, Span<float>);
template void pair_scores(Run&, const Matrix&, PairList<int64_t>, Span<float>);

}  // namespace ffe
