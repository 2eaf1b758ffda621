// The tile driver: feeds a sink every exact score that reaches the sink's cut-offs.
#pragma once

#include "cuda/screen.cuh"

namespace ffe {

// A reducer whose state is on the device.
class Sink {
 public:
  explicit Sink(int64_t rows) : cutoffs_(rows) {}
  virtual ~Sink() = default;

  float* cutoffs() const { return cutoffs_.data(); }

  // Takes hits in device memory, all from rows `first_row` to `last_row`, and may raise cut-offs.
  virtual void consume(Span<const Hit> hits, int64_t first_row, int64_t last_row) = 0;

 private:
  DeviceArray<float> cutoffs_;
};

// Covers rows `first_row` to `last_row` of the score matrix.
void drive_tiles(Run& run, const ScoreMatrix& score_matrix, int64_t first_row, int64_t last_row, Sink& sink);

}  // namespace ffe
