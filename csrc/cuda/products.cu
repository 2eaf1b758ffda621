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
  float sums[kLanes];
  FFE_UNROLL
  for (int quad = 0; quad < kLanes / 4; ++quad) {
    const float4 a = partials[quad], b = partials[quad + kLanes / 4];
    unpack_quad(make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w), sums + 4 * quad);
  }
  FFE_UNROLL
  for (int level = 1; level <= 4; ++level) {
    FFE_UNROLL
    for (int lane = 0; lane < kLanes >> level; ++lane) sums[lane] += sums[lane + (kLanes >> level)];
  }
  return sums[0];
}

// A warp keeps a band of rows in registers and walks a strip of columns, so one load of a column
// serves every pair wanted of it. The lanes' partial sums queue in shared memory until there are
// enough for each lane to add up one pair, which costs less than five shuffles a pair.
__global__ void __launch_bounds__(kWarps* kWarp, 3)
    block_dots_kernel(const float4* __restrict__ rows, int64_t row_count, const float4* __restrict__ columns,
                      int64_t column_count, const uint8_t* __restrict__ wanted, bool accumulate, float* dots) {
  __shared__ float4 all_partials[kWarps][kWarp][kPartialPitch / 4];
  const int64_t band_groups = ceil_div(row_count, kBand * kWarps);
  const int warp = static_cast<int>(threadIdx.x / kWarp), lane = lane_index();
  const int64_t band = blockIdx.x % band_groups * kWarps + warp, strip = blockIdx.x / band_groups * kStrip;
  if (band * kBand >= row_count) return;
  float* const partials = reinterpret_cast<float*>(all_partials[warp]);
  const unsigned real_rows = (1u << lesser<int64_t>(kBand, row_count - band * kBand)) - 1;
  const int width = static_cast<int>(lesser<int64_t>(kStrip, column_count - strip));

  float held[kBand][kSteps];
  FFE_UNROLL
  for (int row = 0; row < kBand; ++row) load_packed(rows, band * kBand + row, held[row]);

  int queued = 0, my_pair = 0;  // the pair in this lane's place of the queue, as column * kBand + row
  const auto drain = [&] {
    __syncwarp();
    if (lane < queued) {
      float& dot = dots[(band * kBand + my_pair % kBand) * column_count + strip + my_pair / kBand];
      const float sum = sum_partials(all_partials[warp][lane]);
      dot = accumulate ? dot + sum : sum;
    }
    __syncwarp();
    queued = 0;
  };

  for (int first = 0; first < width; first += kWarp) {
    unsigned my_rows = 0;
    if (first + lane < width) my_rows = wanted ? wanted[band * column_count + strip + first + lane] : real_rows;
    for (unsigned busy = __ballot_sync(kAllLanes, my_rows != 0); busy; busy &= busy - 1) {
      const int offset = __ffs(static_cast<int>(busy)) - 1;
      float column[kSteps];
      load_packed(columns, strip + first + offset, column);
      const unsigned these_rows = __shfl_sync(kAllLanes, my_rows, offset);
      if (queued + __popc(these_rows) > kWarp) drain();
      FFE_UNROLL
      for (int row = 0; row < kBand; ++row) {
        if (!(these_rows >> row & 1)) continue;
        partials[queued * kPartialPitch + lane] = lane_dot(held[row], column);
        if (lane == queued) my_pair = (first + offset) * kBand + row;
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
                rows.count(), columns.chunk(chunk), columns.count(), wanted, chunk > 0, dots);
  }
}

}  // namespace ffe
