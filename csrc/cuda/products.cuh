// Float32 dot products of a block of rows against a block of columns.
#pragma once

#include "cuda/vectors.cuh"

namespace ffe {

// Rows are taken eight at a time, and one byte says which of the eight a column is wanted against.
constexpr int kBand = 8;

// Vectors as float32, each chunk in the order in which a warp's lanes load it.
class PackedVectors {
 public:
  // The listed rows, or with no list the first `count`.
  PackedVectors(const Matrix& matrix, const int32_t* rows, int64_t count);

  int64_t count() const { return count_; }
  int64_t chunks() const { return chunks_; }
  const float4* chunk(int64_t index) const { return values_.data() + index * round_up(count_, kBand) * (kChunk / 4); }

 private:
  int64_t count_, chunks_;
  DeviceArray<float4> values_;
};

// dots[row * columns + column], where bit row % 8 of wanted[row / 8 * columns + column] is set.
// With no `wanted`, all of them. The block has fewer than 2^31 cells.
void block_dots(const PackedVectors& rows, const PackedVectors& columns, const uint8_t* wanted, float* dots);

}  // namespace ffe
