#include "cuda/products.cuh"

namespace ffe {
namespace {

constexpr int kQuads = kSteps / 4;
constexpr int kWarps = 4;
constexpr int kStrip = 256;               // columns for each block
constexpr int kPartialPitch = kWarp + 4;  // keeps the transposed 16-byte reads free of bank conflicts

__global__ void pack_kernel(Matrix matrix, const int32_t* rows, int64_t count, int64_t padded, float4* packed) {
  const int64_t slot = warp_index();
  if (slot >= padded) return;
  for (int start = 0; start < matrix.dim; start += kChunk, packed += padded * (kChunk / 4)) {
    float values[kSteps] = {};
    if (slot < count) load_chunk(matrix, rows ? rows[slot] : slot, start, values);
    FFE_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      const float* four = values + 4 * quad;
      packed[(slot * kQuads + quad) * kWarp + lane_index()] = make_float4(four[0], four[1], four[2], four[3]);
    }
  }
}

__device__ __forceinline__ void unpack_quad(float4 quad, float* values) {
  values[0] = quad.x, values[1] = quad.y, values[2] = quad.z, values[3] = quad.w;
}

__device__ __forceinline__ void load_packed(const float4* packed, int64_t slot, float (&values)[kSteps]) {
  FFE_UNROLL
  for (int quad = 0; quad < kQuads; ++quad) {
    unpack_quad(packed[(slot * kQuads + quad) * kWarp + lane_index()], values + 4 * quad);
  }
}

// What warp_sum would make of these 32 values, in one thread.
__device__ __forceinline__ float sum_partials(const float4* partials) {
  const auto add = [](float4 a, float4 b) { return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); };
  const auto eights = [&](int quad) {
    return add(add(partials[quad], partials[quad + 4]), add(partials[quad + 2], partials[quad + 6]));
  };
  const float4 fours = add(eights(0), eights(1));
  return (fours.x + fours.z) + (fours.y + fours.w);
}

// A warp keeps a band of rows in registers and walks a strip of columns, so one load of a column
// serves every pair wanted of it. The lanes' partial sums queue in shared memory until there are
// enough for each lane to add up one pair, which costs less than five shuffles a pair.
__global__ void __launch_bounds__(kWarps* kWarp, 3)
    block_dots_kernel(const float4* __restrict__ rows, int row_count, const float4* __restrict__ columns,
                      int column_count, const uint8_t* __restrict__ wanted, bool accumulate, float* dots) {
  __shared__ float4 all_partials[kWarps][kWarp][kPartialPitch / 4];
  const unsigned band_groups = (row_count + kBand * kWarps - 1) / (kBand * kWarps);
  const int warp = static_cast<int>(threadIdx.x / kWarp), lane = lane_index();
  const int band = blockIdx.x % band_groups * kWarps + warp, strip = blockIdx.x / band_groups * kStrip;
  if (band * kBand >= row_count) return;
  float* const partials = reinterpret_cast<float*>(all_partials[warp]) + lane;

  float held[kBand][kSteps];
  FFE_UNROLL
  for (int row = 0; row < kBand; ++row) load_packed(rows, band * kBand + row, held[row]);

  int queued = 0, my_cell = 0;  // the cell of the pair in this lane's place of the queue
  const auto drain = [&] {
    __syncwarp();
    if (lane < queued) {
      const float sum = sum_partials(all_partials[warp][lane]);
      dots[my_cell] = accumulate ? dots[my_cell] + sum : sum;
    }
    __syncwarp();
    queued = 0;
  };

  for (int first = strip; first < lesser(strip + kStrip, column_count); first += kWarp) {
    unsigned my_rows = 0;
    if (first + lane < column_count) {
      my_rows =
          wanted ? wanted[band * column_count + first + lane] : (1u << lesser(+kBand, row_count - band * kBand)) - 1;
    }
    for (unsigned busy = __ballot_sync(kAllLanes, my_rows != 0); busy; busy &= busy - 1) {
      const int offset = __ffs(static_cast<int>(busy)) - 1;
      const unsigned these_rows = __shfl_sync(kAllLanes, my_rows, offset);
      if (queued + __popc(these_rows) > kWarp) drain();
      float column[kSteps];
      load_packed(columns, first + offset, column);
      const int cell = band * kBand * column_count + first + offset;
      FFE_UNROLL
      for (int row = 0; row < kBand; ++row) {
        if (!(these_rows >> row & 1)) continue;
        partials[queued * kPartialPitch] = lane_dot(held[row], column);
        if (lane == queued) my_cell = cell + row * column_count;
        ++queued;
      }
    }
  }
  drain();
}

}  // namespace

PackedVectors::PackedVectors(const Matrix& matrix, const int32_t* rows, int64_t count)
    : count_(count), chunks_(ceil_div(matrix.dim, kChunk)), values_(chunks_ * round_up(count, kBand) * (kChunk / 4)) {
  const int64_t padded = round_up(count, kBand);
  launch(pack_kernel, padded * kWarp, matrix, rows, count, padded, values_.data());
}

void block_dots(const PackedVectors& rows, const PackedVectors& columns, const uint8_t* wanted, float* dots) {
  const int64_t blocks = ceil_div(rows.count(), kBand * kWarps) * ceil_div(columns.count(), kStrip);
  for (int64_t chunk = 0; chunk < rows.chunks(); ++chunk) {
    launch_grid(block_dots_kernel, dim3(static_cast<unsigned>(blocks)), kWarps * kWarp, 0, rows.chunk(chunk),
                static_cast<int>(rows.count()), columns.chunk(chunk), static_cast<int>(columns.count()), wanted,
                chunk > 0, dots);
  }
}

}  // namespace ffe
