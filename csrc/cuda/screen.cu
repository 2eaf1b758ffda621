#include "cuda/screen.cuh"

namespace ffe {
namespace {

// Levels are stored in the order in which the tensor cores take them, so every load is contiguous:
// [group of 128 vectors][stage of 64 dimensions][16 vectors][32 dimensions][lane] of 16 bytes.
constexpr int kGroup = 128;
constexpr int kStageDimensions = 64;
constexpr int kGroupStage = kGroup * kStageDimensions / 16;
constexpr int kTileGroups = kTile / kGroup;
constexpr int kFragments = 4;  // of 16 vectors each: a warp computes 64 x 64 products
constexpr int kWarpSide = 16 * kFragments;

FFE_SHARED int stage_count(int64_t dim) { return static_cast<int>(ceil_div(dim, kStageDimensions)); }

__device__ __forceinline__ void raise_to(float* highest, float value) {
  // Floats that are not negative order as their bits do.
  atomicMax(reinterpret_cast<uint32_t*>(highest), bits_as<uint32_t>(value));
}

__global__ void measure_kernel(Matrix vectors, float* inverse, Quantisation* groups, LengthFault::Recorder fault) {
  const int64_t row = warp_index();
  if (row >= vectors.rows) return;
  const double sum_squares = warp_sum_squares(vectors, row);
  fault.inspect(row, sum_squares);
  float peak = 0;
  for (int start = lane_index(); start < vectors.dim; start += kWarp * kSteps) {
    float values[kSteps];
    load_components(vectors, row, start, kWarp, values);
    FFE_UNROLL
    for (int step = 0; step < kSteps; ++step) peak = fmaxf(peak, fabsf(values[step]));
  }
  for (int apart = kWarp / 2; apart > 0; apart /= 2) peak = fmaxf(peak, __shfl_xor_sync(kAllLanes, peak, apart));
  if (lane_index() != 0) return;
  inverse[row] = inverse_length(sum_squares);
  raise_to(&groups[row / kGroup].step, peak * inverse[row] / kLargestLevel);
}

__global__ void quantise_kernel(Matrix vectors, const float* inverse, Slab::Side side, Quantisation* groups,
                                uint32_t* levels) {
  const int64_t row = warp_index();
  if (row >= vectors.rows) return;
  const int stages = stage_count(vectors.dim), member = static_cast<int>(row % kGroup);
  const float step = groups[row / kGroup].step, per_step = 1 / step, scale = inverse[row];
  float residue = 0;
  for (int start = 4 * lane_index(); start < vectors.dim; start += 4 * kWarp) {
    float values[4];
    load_components(vectors, row, start, 1, values);
    uint32_t word = 0;
    FFE_UNROLL
    for (int i = 0; i < 4; ++i) {
      word |= (static_cast<uint32_t>(nearest_level(values[i] * scale, step, per_step, residue)) & 0xff) << 8 * i;
    }
    const int lane = member % 8 * 4 + start % 16 / 4, upper = member / 8 % 2, later = start / 16 % 2;
    const int64_t fragment = (row / kGroup * stages + start / kStageDimensions) * kGroupStage +
                             (member / 16 * 2 + start / 32 % 2) * kWarp + lane;
    levels[4 * fragment + (side == Slab::Side::rows ? 2 * later + upper : 2 * upper + later)] = word;
  }
  residue = warp_sum(residue);
  if (lane_index() == 0) raise_to(&groups[row / kGroup].residue, residue_bound(residue));
}

struct Operands {
  uint4 rows[kFragments], columns[kFragments];
};

using Products = int32_t[kFragments][2 * kFragments][4];

__device__ __forceinline__ void multiply(Products& products, const Operands& operands) {
  FFE_UNROLL
  for (int i = 0; i < kFragments; ++i) {
    FFE_UNROLL
    for (int j = 0; j < kFragments; ++j) {
      multiply_bytes(products[i][2 * j], operands.rows[i], operands.columns[j].x, operands.columns[j].y);
      multiply_bytes(products[i][2 * j + 1], operands.rows[i], operands.columns[j].z, operands.columns[j].w);
    }
  }
}

// A warp's candidates wait in shared memory, so that one atomic and one look at the labels serve 32 of them.
// All lanes make every call.
class CandidateQueue {
 public:
  static constexpr int kBytes = 2 * kWarp * sizeof(uint32_t);

  // Rows and columns are counted from `first`.
  __device__ __forceinline__ CandidateQueue(void* memory, Hit first)
      : entries_(static_cast<uint32_t*>(memory)), first_(first) {}

  __device__ __forceinline__ void push(bool has_one, int row, int column) {
    const unsigned lanes = __ballot_sync(kAllLanes, has_one);
    if (has_one) entries_[size_ + lanes_before(lanes)] = static_cast<uint32_t>(column * kTile + row);
    size_ += __popc(lanes);
  }

  __device__ __forceinline__ bool is_full() const { return size_ >= kWarp; }

  // Moves up to 32 to the list. False if that has overflowed.
  __device__ __forceinline__ bool flush(const PairFilter& filter, int64_t column_end, const HitList& list) {
    const int taken = lesser(size_, +kWarp);
    size_ -= taken;
    __syncwarp();
    const uint32_t entry = lane_index() < taken ? entries_[size_ + lane_index()] : 0;
    __syncwarp();
    const int64_t column = int64_t{first_.column} + entry / kTile;
    const Hit hit{static_cast<int32_t>(first_.row + entry % kTile), static_cast<int32_t>(column), 0};
    return list.append_together(lane_index() < taken && column < column_end && filter.admits(hit.row, column), hit);
  }

 private:
  uint32_t* entries_;
  Hit first_;
  int size_ = 0;
};

constexpr int kQueuesBytes = kBlock / kWarp * CandidateQueue::kBytes;

// A block multiplies 256 rows by a strip of 128-column tiles, with `Depth` stages in flight. If shared
// memory holds all the stages of its rows (`row_slots` says so), they are fetched once for the strip.
template <int Depth>
__global__ void __launch_bounds__(kBlock, 1)
    screen_kernel(Search search, Region region, int strip_tiles, int row_slots, HitList candidates) {
  const int stages = stage_count(search.rows.vectors.dim);
  const int row_tiles = static_cast<int>(ceil_div(region.rows(), kTile));
  const int first_row = static_cast<int>(region.row_begin + blockIdx.x % row_tiles * kTile);
  int tile = static_cast<int>(region.column_begin / kGroup + blockIdx.x / row_tiles * strip_tiles);
  const int end_tile = static_cast<int>(lesser<int64_t>(tile + strip_tiles, ceil_div(region.column_end, kGroup)));
  if (search.filter.upper_triangle) {
    tile = greater(tile, static_cast<int>((search.rows.first + first_row - search.columns.first) / kGroup));
  }
  if (tile >= end_tile) return;

  const int thread = static_cast<int>(threadIdx.x), lane = lane_index();
  const int warp_row = thread / kWarp / 2 * kWarpSide, warp_column = thread / kWarp % 2 * kWarpSide;
  uint4* const shared_columns = dynamic_shared() + kQueuesBytes / sizeof(uint4);
  uint4* const shared_rows = shared_columns + Depth * kGroupStage;
  const uint4* const row_levels = search.rows.levels + int64_t{first_row / kGroup} * stages * kGroupStage + thread;
  const uint4* column_levels = search.columns.levels + int64_t{tile} * stages * kGroupStage + thread;

  const int steps = (end_tile - tile) * stages;
  const int row_fetches = row_slots == stages ? stages : steps;
  int fetched = 0, fetch_stage = 0, fetch_row_slot = 0;
  const auto fetch = [&] {
    if (fetched < steps) {
      FFE_UNROLL
      for (int at = 0; at < kGroupStage; at += kBlock) {
        copy_async(shared_columns + fetched % Depth * kGroupStage + at + thread, column_levels + at);
      }
      column_levels += kGroupStage;
    }
    if (fetched < row_fetches) {
      FFE_UNROLL
      for (int at = 0; at < kTileGroups * kGroupStage; at += kBlock) {
        copy_async(shared_rows + fetch_row_slot * kTileGroups * kGroupStage + at + thread,
                   row_levels + (at / kGroupStage * stages + fetch_stage) * kGroupStage + at % kGroupStage);
      }
      if (++fetch_stage == stages) fetch_stage = 0;
      if (++fetch_row_slot == row_slots) fetch_row_slot = 0;
    }
    ++fetched;
    commit_copies();
  };

  int step = 0, row_slot = 0;
  const auto load = [&](Operands& operands, int half) {
    const uint4* rows = shared_rows + row_slot * kTileGroups * kGroupStage + warp_row * 4 + lane;
    const uint4* columns = shared_columns + step % Depth * kGroupStage + warp_column * 4 + lane;
    FFE_UNROLL
    for (int i = 0; i < kFragments; ++i) {
      operands.rows[i] = rows[(2 * i + half) * kWarp];
      operands.columns[i] = columns[(2 * i + half) * kWarp];
    }
  };

  for (int slot = 0; slot < Depth; ++slot) fetch();
  const int my_row = first_row + warp_row + lane / 4;
  float cutoffs[2 * kFragments];
  FFE_UNROLL
  for (int i = 0; i < 2 * kFragments; ++i) {
    cutoffs[i] = my_row + 8 * i < region.row_end ? search.cutoffs[search.rows.first + my_row + 8 * i] : kInfinity;
  }
  const Quantisation row_group = search.rows.groups[my_row / kGroup];
  await_copies<Depth - 1>();
  __syncthreads();
  Operands early, late;
  load(early, 0);

  const int first_tile = tile;
  const int64_t column_end = search.columns.first + region.column_end;
  CandidateQueue queue(dynamic_shared() + thread / kWarp * (CandidateQueue::kBytes / sizeof(uint4)),
                       {static_cast<int32_t>(search.rows.first + first_row),
                        static_cast<int32_t>(search.columns.first + tile * kGroup), 0});
  for (bool has_room = true; tile < end_tile; ++tile) {
    const Quantisation column_group = search.columns.groups[tile];
    Products products = {};
    for (int stage = 0; stage < stages; ++stage) {
      load(late, 1);
      multiply(products, early);
      await_copies<Depth - 2>();
      __syncthreads();  // the next stage has landed, and every warp has read this one
      fetch();
      ++step;
      if (++row_slot == row_slots) row_slot = 0;
      if (step < steps) load(early, 0);
      multiply(products, late);
    }

    const ScoreCeiling ceiling(row_group, column_group);
    uint32_t passing[kFragments] = {};  // a bit for each product: 16 for a row, and 16 for the row 8 further on
    FFE_UNROLL
    for (int i = 0; i < 2 * kFragments; ++i) {
      const auto product = [&](int j) { return products[i / 2][j / 2][i % 2 * 2 + j % 2]; };
      int32_t highest = greater(product(0), product(1));
      FFE_UNROLL
      for (int j = 2; j < 4 * kFragments; j += 2) highest = __vimax3_s32(highest, product(j), product(j + 1));
      if (ceiling(highest) < cutoffs[i]) continue;
      FFE_UNROLL
      for (int j = 0; j < 4 * kFragments; ++j) {
        passing[i / 2] |= (ceiling(product(j)) >= cutoffs[i] ? 1u : 0u) << (i % 2 * 16 + j);
      }
    }
    if (!__any_sync(kAllLanes, (passing[0] | passing[1] | passing[2] | passing[3]) != 0)) continue;
    FFE_UNROLL
    for (int i = 0; i < kFragments; ++i) {
      for (uint32_t left = passing[i]; has_room && __any_sync(kAllLanes, left != 0); left &= left - 1) {
        const int bit = __ffs(static_cast<int>(left)) - 1, j = bit % 16;
        const int column = (tile - first_tile) * kGroup + warp_column + j / 2 * 8 + lane % 4 * 2 + j % 2;
        queue.push(left != 0, my_row - first_row + 16 * i + bit / 16 * 8, column);
        if (queue.is_full()) has_room = queue.flush(search.filter, column_end, candidates);
      }
    }
  }
  queue.flush(search.filter, column_end, candidates);
}

}  // namespace

Slab::Slab(DeviceMatrix matrix, int64_t first, Side side) : matrix_(std::move(matrix)), first_(first) {
  const Matrix& vectors = matrix_.view();
  const int64_t groups = round_up(vectors.rows, kTile) / kGroup;
  inverse_ = DeviceArray<float>(vectors.rows);
  levels_ = DeviceArray<uint4>(groups * stage_count(vectors.dim) * kGroupStage, 0);
  groups_ = DeviceArray<Quantisation>(groups, 0);
  const LengthFault fault;
  launch(measure_kernel, vectors.rows * kWarp, vectors, inverse_.data(), groups_.data(), fault.recorder());
  fault.raise(vectors.name, first);
  launch(quantise_kernel, vectors.rows * kWarp, vectors, inverse_.data(), side, groups_.data(),
         reinterpret_cast<uint32_t*>(levels_.data()));
}

int64_t Slab::row_cost(const Matrix& source) {
  return (source.on_device ? 0 : source.row_bytes()) + round_up(source.dim, kStageDimensions) + 8;
}

void screen(const Search& search, Region region, HitList candidates) {
  constexpr int kStageBytes = kGroupStage * sizeof(uint4);
  const int slots = (shared_memory() - kQueuesBytes) / kStageBytes;
  const int depth = slots >= 4 * (1 + kTileGroups) ? 4 : 2, stages = stage_count(search.rows.vectors.dim);
  const int row_slots = depth + stages * kTileGroups <= slots ? stages : depth;

  // Long strips repay fetching the rows; short ones keep every multiprocessor busy to the end.
  const int64_t row_tiles = ceil_div(region.rows(), kTile), column_tiles = ceil_div(region.columns(), kGroup);
  const int64_t wanted_blocks = 16 * device_attribute(cudaDevAttrMultiProcessorCount);
  const int strip = static_cast<int>(std::clamp<int64_t>(row_tiles * column_tiles / wanted_blocks, 2, 64));
  launch_grid(depth == 4 ? screen_kernel<4> : screen_kernel<2>,
              dim3(static_cast<unsigned>(row_tiles * ceil_div(column_tiles, strip))), kBlock,
              kQueuesBytes + (depth + row_slots * kTileGroups) * kStageBytes, search, region, strip, row_slots,
              candidates);
}

}  // namespace ffe
