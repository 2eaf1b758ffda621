// The tile driver: feeds a reducer every exact score that reaches the reducer's cut-offs.
//
// A task takes a band of rows across some panels of columns. A panel stays in the second-level cache
// while strips of rows pass over it. Each strip is screened in 8 bits and its candidates rescored,
// or, where too many pass the screen, multiplied in float32. A band too thin to repay a panel reads the
// columns where they are. Under the Euclidean metric the same steps find candidates, which are then measured.
#include "core/backend.hpp"
#include "cpu/euclidean.hpp"
#include "cpu/panels.hpp"
#include "cpu/thin_bands.hpp"

namespace ffe {
namespace {

constexpr int64_t kMostBandRows = 4096;
constexpr int64_t kMostTaskWork = int64_t{1} << 33;  // multiply-adds
constexpr int64_t kLeastScreenedSide = 25;           // quantising a vector costs about this many products
constexpr int kRescoreCost = 4;                      // of a candidate, in cells of the float32 product
constexpr int kStripsAfterFailure = 7;               // multiplied unscreened before the next try
constexpr int64_t kHitBatch = 4096;

class TileWorker {
 public:
  TileWorker(const ScoreMatrix& score_matrix, Reducer& reducer)
      : score_matrix_(score_matrix),
        rows_(score_matrix.rows),
        filter_(score_matrix.filter),
        euclidean_(score_matrix.euclidean),
        prepared_(static_cast<const PreparedPanels*>(score_matrix.prepared)),
        reducer_(reducer) {}

  // Asks go_on() between panels.
  template <class GoOn>
  void cover(int64_t first_row, int64_t last_row, int64_t first_column, int64_t last_column, GoOn go_on) {
    if (filter_.upper_triangle) {
      last_row = std::min(last_row, last_column);
      first_column = std::max(first_column, first_row);
    }
    if (first_row >= last_row) return;
    const int64_t shorter_side = std::min(last_row - first_row, last_column - first_column);
    screens_ = simd_.screen.screen_strip && (prepared_ || shorter_side >= kLeastScreenedSide);
    if (!screens_ && !euclidean_ && last_row - first_row <= kMostThinRows) {
      const int height = static_cast<int>(last_row - first_row);
      return cover_thin_band(score_matrix_, first_row, height, first_column, last_column, reducer_);
    }
    load_band(first_row, last_row);
    for (int64_t column = first_column; column < last_column && go_on(); column += panel_.width()) {
      // A narrow first panel sets the cut-offs at the price of few hits.
      const int64_t widest = column == 0 && !prepared_ ? kLanes : kPanelColumns;
      const int width = static_cast<int>(std::min(widest, last_column - column));
      panel_.load(column, width, screens_);
      const int64_t height = (filter_.upper_triangle ? std::min(last_row, column + width) : last_row) - first_row;
      reducer_.cutoffs(first_row, {cutoffs_.data(), height});
      if (euclidean_) turn_cutoffs_into_cosines(height);
      for (int64_t top = 0, unscreened = 0; top < height; top += kStripRows) {
        const int count = static_cast<int>(std::min<int64_t>(kStripRows, height - top));
        if (!screens_ || unscreened-- > 0) {
          multiply(top, count);
        } else if (!screen(top, count)) {
          multiply(top, count);
          unscreened = kStripsAfterFailure;
        }
        if (std::ssize(hits_) >= kHitBatch) pass_on();
      }
      rescore();
      pass_on();
    }
  }

 private:
  void turn_cutoffs_into_cosines(int64_t height) {
    const auto [least, greatest] = std::minmax_element(panel_.inverses(), panel_.inverses() + panel_.width());
    euclidean_cutoffs_ = cutoffs_;
    for (int64_t row = 0; row < height; ++row) {
      cutoffs_[row] = least_cosine(1.0 / row_inverses_[row], 1.0 / *greatest, 1.0 / *least, cutoffs_[row]);
    }
  }

  // This strip's share of the next panel.
  Span<const char> upcoming(int64_t top) const {
    const Span<const char> next = panel_.upcoming(screens_);
    const int64_t share = next.size / ceil_div(std::ssize(cutoffs_), kStripRows);
    return next.slice(top / kStripRows * share, share);
  }

  void load_band(int64_t first, int64_t last) {
    first_row_ = first;
    const int64_t height = last - first;
    cutoffs_.resize(height), row_inverses_.resize(height), row_levels_.resize(height);
    if (screens_) records_.resize(height * record_words(dim_));
    for (int64_t row = 0; row < height; ++row) {
      const float* const values = float_row(simd_, rows_, first + row, spare_.data());
      const float inverse = row_inverses_[row] = checked_inverse(simd_, values, dim_, rows_.name, first + row);
      if (!screens_) continue;
      const float step = simd_.screen.finest_step(values, inverse, dim_);
      row_levels_[row] = {step,
                          simd_.screen.quantise_row(values, inverse, step, dim_, &records_[row * record_words(dim_)])};
    }
  }

  // False, with nothing done, if rescoring would cost more than multiplying.
  bool screen(int64_t top, int count) {
    int32_t floors[kStripRows];
    for (int row = 0; row < count; ++row) {
      floors[row] = ScoreCeiling(row_levels_[top + row], panel_.quantisation()).lowest_passing(cutoffs_[top + row]);
    }
    Candidate candidates[kStripRows * kPanelColumns];
    const int found = simd_.screen.screen_strip(&records_[top * record_words(dim_)], count, panel_.levels(),
                                                panel_.width(), dim_, floors, upcoming(top), candidates);
    if (found * kRescoreCost > kStripRows * panel_.width()) return false;
    const float* values[kStripRows] = {};
    for (const Candidate candidate : Span<Candidate>{candidates, found}) {
      const int64_t row = top + candidate.row;
      if (!filter_.admits(first_row_ + row, panel_.first() + candidate.column)) continue;
      if (!values[candidate.row]) {
        // Converted rows take turns in a ring that outlasts the queue.
        values[candidate.row] =
            float_row(simd_, rows_, first_row_ + row, &spare_[next_spare_++ % kSpareRows * stride_]);
      }
      queue_[queued_] = {static_cast<int32_t>(row), candidate.column, 0};
      queued_rows_[queued_] = values[candidate.row];
      queued_columns_[queued_] = panel_.column(candidate.column);
      if (++queued_ == kLanes) rescore();
    }
    return true;
  }

  void rescore() {
    float dots[kLanes];
    if (queued_ > 0) simd_.pair_dots(queued_rows_, queued_columns_, queued_, round_up(dim_, kLanes), dots);
    for (int at = 0; at < queued_; ++at) offer(queue_[at].row, queue_[at].column, dots[at]);
    queued_ = 0;
  }

  void multiply(int64_t top, int count) {
    alignas(64) float dots[kStripRows * kPanelColumns];
    for (int row = 0; row < kStripRows; ++row) {
      pack_row(simd_, rows_, first_row_ + top + std::min(row, count - 1), &strip_[row * stride_]);
    }
    simd_.strip_dots(strip_.data(), panel_.packed(), panel_.width(), dim_, upcoming(top), dots);
    for (int row = 0; row < count; ++row) {
      int places[kPanelColumns];
      const float* const row_dots = dots + row * kPanelColumns;
      const int found = simd_.select(row_dots, row_inverses_[top + row], panel_.inverses(), panel_.width(),
                                     cutoffs_[top + row], places);
      for (const int column : Span<int>{places, found}) {
        if (filter_.admits(first_row_ + top + row, panel_.first() + column)) offer(top + row, column, row_dots[column]);
      }
    }
  }

  void offer(int64_t row, int column, float dot) {
    float score = cosine(dot, row_inverses_[row], panel_.inverses()[column]);
    if (score < cutoffs_[row]) return;
    if (euclidean_) {
      const double length = 1.0 / panel_.inverses()[column];
      if (score < least_cosine(1.0 / row_inverses_[row], length, length, euclidean_cutoffs_[row])) return;
      const float* const values = float_row(simd_, rows_, first_row_ + row, measured_row_.data());
      score = euclidean_score(simd_, values, panel_.packed() + column * stride_, dim_);
      if (score < euclidean_cutoffs_[row]) return;
    }
    hits_.push_back({static_cast<int32_t>(first_row_ + row), static_cast<int32_t>(panel_.first() + column), score});
  }

  void pass_on() {
    if (!hits_.empty()) reducer_.add({hits_.data(), std::ssize(hits_)});
    hits_.clear();
  }

  static constexpr int kSpareRows = kLanes + 2 * kStripRows;

  const ScoreMatrix& score_matrix_;
  const Matrix& rows_;
  const PairFilter filter_;
  const bool euclidean_;
  const PreparedPanels* const prepared_;
  Reducer& reducer_;
  const Kernels& simd_ = prepared_ ? prepared_->simd : kernels();
  const int64_t dim_ = rows_.dim, stride_ = packed_stride(dim_);
  bool screens_ = false;

  int64_t first_row_ = 0;
  std::vector<float> cutoffs_, euclidean_cutoffs_, row_inverses_;
  std::vector<Quantisation> row_levels_;
  std::vector<int32_t> records_;
  Buffer<float> strip_{kStripRows * stride_}, spare_{kSpareRows * stride_}, measured_row_{stride_};
  int64_t next_spare_ = 0;

  Panel panel_{simd_, score_matrix_.columns, prepared_};

  int queued_ = 0;
  Hit queue_[kLanes];
  const float *queued_rows_[kLanes], *queued_columns_[kLanes];
  std::vector<Hit> hits_;
};

}  // namespace

void reduce(Run& run, const ScoreMatrix& score_matrix, Reducer& reducer) {
  const int64_t rows = score_matrix.rows.rows, columns = score_matrix.columns.rows,
                dim = round_up(score_matrix.rows.dim, kHalf);
  if (rows == 0 || columns == 0) return;
  // Tasks as square as the shape allows, and enough of them to keep every thread busy to the end.
  const int64_t share = rows * columns / (run.threads > 1 ? 8 * run.threads : 1);
  const int64_t cells = std::min(kMostTaskWork / dim, std::max(share, (1 << 24) / dim));
  const int64_t side = std::max<int64_t>(static_cast<int64_t>(std::sqrt(cells)), cells / columns);
  const int64_t band = ceil_div(rows, ceil_div(rows, std::min(side, kMostBandRows))), bands = ceil_div(rows, band);
  const int64_t span =
      round_up(ceil_div(columns, ceil_div(columns, cells / std::max(band, kLeastScreenedSide))), kPanelColumns);

  std::vector<std::unique_ptr<TileWorker>> workers(run.threads);
  const int64_t tasks = bands * ceil_div(columns, span);
  std::atomic<bool> interrupted{false};
  parallel_for(run, tasks, [&](int64_t task, int worker) {
    if (!workers[worker]) workers[worker] = std::make_unique<TileWorker>(score_matrix, reducer);
    const int64_t row = task % bands * band, column = task / bands * span;
    // A task full of ties can take seconds, too long to wait for after Ctrl-C.
    workers[worker]->cover(row, std::min(rows, row + band), column, std::min(columns, column + span), [&] {
      try {
        if (worker == 0) run.tick(static_cast<double>(task) / static_cast<double>(tasks));
      } catch (...) {
        interrupted = true;
        throw;
      }
      return !interrupted;
    });
  });
}

}  // namespace ffe
