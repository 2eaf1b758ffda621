#include <optional>

#include "cuda/products.cuh"
#include "cuda/tiles.cuh"

namespace ffe {
namespace {

constexpr int64_t kMostHits = int64_t{1} << 24;
constexpr int64_t kMostSlabRows = int64_t{1} << 20;
constexpr int64_t kMostWork = int64_t{1} << 44;    // multiply-adds in one launch, so that Ctrl-C is heard
constexpr int64_t kMostUpload = int64_t{1} << 28;  // bytes of a slab, since nothing hides the first one's upload
constexpr int64_t kRescoreCost = 16;               // of one candidate, in cells of the float32 block product

__global__ void rescore_kernel(Search search, const Hit* candidates, int64_t count, HitList hits) {
  if (warp_index() >= count) return;
  Hit hit = candidates[warp_index()];
  const int64_t row = hit.row - search.rows.first, column = hit.column - search.columns.first;
  const float dot = warp_dot(search.rows.vectors, row, search.columns.vectors, column);
  hit.score = cosine(dot, search.rows.inverse[row], search.columns.inverse[column]);
  if (lane_index() == 0 && hit.score >= search.cutoffs[hit.row]) hits.append(hit);
}

__global__ void select_kernel(Search search, Region region, const float* dots, HitList hits) {
  const int64_t cell = thread_index();
  if (cell >= region.cells()) return;
  const int64_t row = region.row_begin + cell / region.columns(),
                column = region.column_begin + cell % region.columns();
  const Hit hit{static_cast<int32_t>(search.rows.first + row), static_cast<int32_t>(search.columns.first + column),
                cosine(dots[cell], search.rows.inverse[row], search.columns.inverse[column])};
  if (hit.score >= search.cutoffs[hit.row] && search.filter.admits(hit.row, hit.column)) hits.append(hit);
}

std::pair<Region, Region> halves(Region region) {
  Region first = region, second = region;
  if (region.rows() > region.columns()) {
    first.row_end = second.row_begin = region.row_begin + round_up(region.rows() / 2, kTile);
  } else {
    first.column_end = second.column_begin = region.column_begin + round_up(region.columns() / 2, kTile);
  }
  return {first, second};
}

// Works through regions of one pair of slabs.
class RegionWorker {
 public:
  RegionWorker(Run& run, Sink& sink, int64_t capacity, int64_t memory)
      : run_(run), sink_(sink), capacity_(capacity), memory_(memory), candidates_(capacity), hits_(capacity) {}

  Search search{};
  double done = 0;

  void cover(Region region, bool try_screen = true) {
    if (search.filter.upper_triangle) {
      region.row_end = std::min(region.row_end, search.columns.first + region.column_end - search.rows.first);
    }
    if (region.rows() <= 0) return;
    run_.tick(done);
    if (try_screen) {
      const int64_t worthwhile = region.cells() / kRescoreCost;
      if (screened(region, std::min(capacity_, worthwhile))) return;
      try_screen = worthwhile > capacity_;  // only the list was too short, so halves may fit
    }
    const int64_t packed_bytes = (region.rows() + region.columns()) * round_up(search.rows.vectors.dim, kChunk) * 4;
    const bool fits = region.cells() <= capacity_ && packed_bytes <= memory_ / 8;
    if (!try_screen && (fits || std::max(region.rows(), region.columns()) <= kTile)) return multiply(region);
    const auto [first, second] = halves(region);
    cover(first, try_screen);
    cover(second, try_screen);
  }

 private:
  // False, with nothing passed on, if there are more candidates than `limit`.
  bool screened(Region region, int64_t limit) {
    screen(search, region, fresh_list(candidates_, limit));
    const int64_t count = listed();
    if (count > limit) return false;
    if (count == 0) return true;
    launch(rescore_kernel, count * kWarp, search, candidates_.data(), count, fresh_list(hits_, capacity_));
    pass_on(region);
    return true;
  }

  void multiply(Region region) {
    const PackedVectors rows(search.rows.vectors.slice(region.row_begin, region.rows()), nullptr, region.rows());
    const PackedVectors columns(search.columns.vectors.slice(region.column_begin, region.columns()), nullptr,
                                region.columns());
    const DeviceArray<float> dots(region.cells());
    block_dots(rows, columns, nullptr, dots.data());
    launch(select_kernel, region.cells(), search, region, dots.data(), fresh_list(hits_, capacity_));
    pass_on(region);
  }

  HitList fresh_list(const DeviceArray<Hit>& storage, int64_t capacity) {
    count_.fill_bytes(0);
    return {storage.data(), count_.data(), capacity};
  }

  int64_t listed() const { return static_cast<int64_t>(download(count_.data())); }

  void pass_on(Region region) {
    const int64_t count = listed(), first = search.rows.first;
    if (count > 0) sink_.consume({hits_.data(), count, true}, first + region.row_begin, first + region.row_end);
  }

  Run& run_;
  Sink& sink_;
  const int64_t capacity_, memory_;
  DeviceArray<Hit> candidates_, hits_;
  DeviceArray<Counter> count_{1};
};

int64_t slab_rows(const Matrix& matrix, int64_t bytes) {
  return std::clamp<int64_t>(bytes / Slab::row_cost(matrix) / kTile * kTile, kTile, kMostSlabRows);
}

// Slabs of kMostSlabRows.
struct PreparedSlabs final : PreparedColumns {
  int gpu = 0;
  std::unique_ptr<std::vector<Slab>> slabs = std::make_unique<std::vector<Slab>>();

  ~PreparedSlabs() override { free_on(gpu, slabs); }
};

}  // namespace

std::unique_ptr<PreparedColumns> prepare_columns(Run& run, const Matrix& columns) {
  auto prepared = std::make_unique<PreparedSlabs>();
  prepared->gpu = run.gpu;
  for (int64_t first = 0; first < columns.rows; first += kMostSlabRows) {
    run.tick(static_cast<double>(first) / static_cast<double>(columns.rows));
    const Matrix part = columns.slice(first, std::min(kMostSlabRows, columns.rows - first));
    prepared->slabs->emplace_back(DeviceMatrix(run, part), first, Slab::Side::columns);
  }
  return prepared;
}

void drive_tiles(Run& run, const ScoreMatrix& score_matrix, int64_t first_row, int64_t last_row, Sink& sink) {
  const int64_t memory = working_memory(run), column_count = score_matrix.columns.rows;
  const int64_t row_step = slab_rows(score_matrix.rows, memory / 4);
  const int64_t column_bytes = score_matrix.columns.on_device ? memory / 4 : std::min(memory / 8, kMostUpload);
  const auto* const prepared = static_cast<const PreparedSlabs*>(score_matrix.prepared);
  const int64_t column_step = prepared ? kMostSlabRows : slab_rows(score_matrix.columns, column_bytes);
  const int64_t capacity =
      std::min(std::clamp<int64_t>(memory / 256, kTile * kTile, kMostHits), (last_row - first_row) * column_count);
  const Staged row_labels(score_matrix.filter.row_labels), column_labels(score_matrix.filter.column_labels);
  const PairFilter filter{score_matrix.filter.upper_triangle, row_labels.span(), column_labels.span()};
  RegionWorker worker(run, sink, capacity, memory);
  const auto fetch_columns = [&](int64_t first) {
    const int64_t count = prepared ? 0 : std::min(column_step, column_count - first);
    return DeviceMatrix(run, score_matrix.columns.slice(first, count));
  };

  for (int64_t row = first_row; row < last_row; row += row_step) {
    const int64_t height = std::min(row_step, last_row - row);
    const int64_t first_column = filter.upper_triangle ? row : 0;
    DeviceMatrix next = fetch_columns(first_column);
    const Slab rows({run, score_matrix.rows.slice(row, height)}, row, Slab::Side::rows);
    const int64_t widest = round_up(ceil_div(kMostWork, height * round_up(score_matrix.rows.dim, kChunk)), kTile);
    int64_t seen = 0;
    for (int64_t column = first_column; column < column_count; column += column_step) {
      const int64_t width = std::min(column_step, column_count - column);
      std::optional<Slab> fresh;
      if (!prepared) fresh.emplace(std::move(next), column, Slab::Side::columns);
      const Slab& columns = prepared ? (*prepared->slabs)[column / column_step] : *fresh;
      next = fetch_columns(column + width);  // it goes up while this slab is searched
      worker.search = {rows.view(), columns.view(), filter, sink.cutoffs()};
      for (int64_t begin = 0, end; begin < width; seen += end - begin, begin = end) {
        // Regions grow with what has been seen, so the cut-offs rise before most pairs meet them.
        end = std::min(width, begin + std::clamp<int64_t>(round_up(3 * seen, kTile), kTile, widest));
        worker.done = static_cast<double>(row * column_count + height * (column + begin)) /
                      static_cast<double>(score_matrix.rows.rows * column_count);
        worker.cover({0, height, begin, end});
      }
    }
  }
}

}  // namespace ffe
