// Cosines of listed pairs: a warp for each pair, or for a dense list a masked block product.
#include "core/backend.hpp"
#include "cuda/primitives.hpp"
#include "cuda/products.cuh"

namespace ffe {
namespace {

constexpr int64_t kCellsPerPair = 16;  // a block emptier than this is not worth laying out
constexpr int64_t kMostCells = int64_t{1} << 28;
constexpr int kPairsPerThread = 4;  // several loads in flight: these passes wait on memory

// Calls visit(pair, left, right) for this thread's pairs.
template <class Index, class Visit> __device__ __forceinline__ void for_my_pairs(PairList<Index> pairs, Visit visit) {
  const int64_t first = int64_t{blockIdx.x} * kBlock * kPairsPerThread + threadIdx.x;
  Index left[kPairsPerThread], right[kPairsPerThread];
  FFE_UNROLL
  for (int i = 0; i < kPairsPerThread; ++i) {
    const int64_t pair = lesser(first + i * kBlock, pairs.left.size - 1);
    left[i] = pairs.left[pair], right[i] = pairs.right[pair];
  }
  FFE_UNROLL
  for (int i = 0; i < kPairsPerThread; ++i) {
    if (first + i * kBlock < pairs.left.size) visit(first + i * kBlock, left[i], right[i]);
  }
}

__device__ __forceinline__ void raise_flag(int32_t* flag) {
  if (!load_flag(flag)) atomicExch(flag, 1);
}

// `used` has a flag for each row on the left, then one for each row on the right.
template <class Index> __global__ void mark_kernel(PairList<Index> pairs, int64_t rows, int32_t* used, Counter* fault) {
  for_my_pairs(pairs, [&](int64_t pair, Index left, Index right) {
    if (left < 0 || left >= rows || right < 0 || right >= rows) {
      atomicMin(fault, static_cast<Counter>(pair));
      return;
    }
    raise_flag(used + left);
    raise_flag(used + rows + right);
  });
}

__global__ void list_used_kernel(const int32_t* used, const int32_t* slots, int64_t rows, int32_t* listed,
                                 int32_t* on_either_side, Counter* counts) {
  const int64_t row = thread_index();
  if (row >= rows) return;
  if (used[row]) listed[slots[row]] = static_cast<int32_t>(row);
  if (used[rows + row]) listed[slots[rows + row]] = static_cast<int32_t>(row);
  on_either_side[row] = used[row] | used[rows + row];
  if (row == 0) counts[0] = slots[rows], counts[1] = slots[2 * rows] - slots[rows];
}

// A band of the distinct left rows against all the distinct right rows.
struct Block {
  const int32_t *left_slots, *right_slots;
  int64_t first_row, rows, first_column, columns;

  __device__ __forceinline__ int64_t row(int64_t left) const { return left_slots[left] - first_row; }
  __device__ __forceinline__ int64_t column(int64_t right) const { return right_slots[right] - first_column; }
};

template <class Index> __global__ void want_kernel(PairList<Index> pairs, Block block, uint32_t* wanted) {
  for_my_pairs(pairs, [&](int64_t, Index left, Index right) {
    const int64_t row = block.row(left);
    if (row < 0 || row >= block.rows) return;
    const int64_t byte = row / kBand * block.columns + block.column(right);
    atomicOr(wanted + byte / 4, 1u << (byte % 4 * 8 + row % kBand));
  });
}

template <class Index>
__global__ void gather_kernel(PairList<Index> pairs, Block block, const float* __restrict__ dots,
                              const float* __restrict__ inverse, float* __restrict__ scores) {
  for_my_pairs(pairs, [&](int64_t pair, Index left, Index right) {
    const int64_t row = block.row(left);
    if (row < 0 || row >= block.rows) return;
    scores[pair] = cosine(dots[row * block.columns + block.column(right)], inverse[left], inverse[right]);
  });
}

template <class Index>
__global__ void sparse_kernel(Matrix vectors, PairList<Index> pairs, const float* inverse, float* scores) {
  const int64_t pair = warp_index();
  if (pair >= pairs.left.size) return;
  const Index left = pairs.left[pair], right = pairs.right[pair];
  const float dot = warp_dot(vectors, left, vectors, right);
  if (lane_index() == 0) scores[pair] = cosine(dot, inverse[left], inverse[right]);
}

}  // namespace

template <class Index> void pair_scores(Run& run, const Matrix& source, PairList<Index> listed, Span<float> out) {
  require(source.rows <= kMaxRows / 2, "the GPU scores pairs among at most ", kMaxRows / 2, " rows");
  const DeviceMatrix matrix(run, source);
  const Matrix& vectors = matrix.view();
  const Staged left(listed.left), right(listed.right);
  const PairList<Index> pairs{left.span(), right.span()};
  const Staged scores(out);
  const int64_t rows = vectors.rows, threads = ceil_div(out.size, kPairsPerThread);

  const DeviceArray<int32_t> used(2 * rows + 1, 0), slots(2 * rows + 1), distinct(2 * rows), on_either_side(rows);
  const DeviceArray<Counter> report(3, 0xff);
  launch(mark_kernel<Index>, threads, pairs, rows, used.data(), report.data());
  exclusive_sum(used.data(), slots.data(), used.size());
  launch(list_used_kernel, rows, used.data(), slots.data(), rows, distinct.data(), on_either_side.data(),
         report.data() + 1);
  const DeviceArray<float> inverse(rows);
  const LengthFault fault;
  inverse_lengths(vectors, on_either_side.data(), inverse.data(), fault);
  Counter found[3];
  copy(found, report.data(), 3);
  if (found[0] != kNoFault) refuse_pair(static_cast<int64_t>(found[0]), rows);
  const int64_t lefts = static_cast<int64_t>(found[1]), rights = static_cast<int64_t>(found[2]);

  if (out.size == 0 || lefts * rights > kCellsPerPair * out.size) {
    launch(sparse_kernel<Index>, out.size * kWarp, vectors, pairs, inverse.data(), scores.data());
  } else {
    const PackedVectors columns(vectors, distinct.data() + lefts, rights);
    const int64_t band =
        ceil_div(run.gpu_memory > 0 ? std::min(kMostCells, ceil_div(run.gpu_memory, 8)) : kMostCells, rights);
    for (int64_t first = 0; first < lefts; first += band) {
      const Block block{slots.data(), slots.data() + rows, first, std::min(band, lefts - first), lefts, rights};
      const DeviceArray<uint32_t> wanted(ceil_div(ceil_div(block.rows, kBand) * rights, 4), 0);
      const DeviceArray<float> dots(block.rows * rights);
      launch(want_kernel<Index>, threads, pairs, block, wanted.data());
      block_dots(PackedVectors(vectors, distinct.data() + first, block.rows), columns,
                 reinterpret_cast<const uint8_t*>(wanted.data()), dots.data());
      launch(gather_kernel<Index>, threads, pairs, block, dots.data(), inverse.data(), scores.data());
      run.tick(static_cast<double>(first) / static_cast<double>(lefts));
    }
  }
  fault.raise(vectors.name);
  scores.deliver();
}

template void pair_scores(Run&, const Matrix&, PairList<int32_t>, Span<float>);
template void pair_scores(Run&, const Matrix&, PairList<int64_t>, Span<float>);

}  // namespace ffe
