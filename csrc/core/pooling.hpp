// What template pooling computes. A template is the unit-length sum of its rows, each weighted by
// 1 / (rows of its media in the template), added in row order in float64.
#pragma once

#include <string>
#include <vector>

#include "core/ids.hpp"
#include "core/run.hpp"

namespace ffe {

struct PoolOptions {
  bool flip, normalize, detector_score;
};

// Rounded to float32, so that its product with a component is exact in float64.
FFE_SHARED float row_weight(PoolOptions options, int32_t media_size, float detector_score, float inverse_length) {
  const double scale = static_cast<double>(options.detector_score ? detector_score : 1.0f) *
                       static_cast<double>(options.normalize ? inverse_length : 1.0f);
  return static_cast<float>(scale / media_size);
}

struct PoolJob {
  Matrix plain, mirrored;  // mirrored is read only if some variant flips
  Groups templates;
  std::vector<int32_t> media_sizes;   // by row
  Span<const float> detector_scores;  // by row; empty if no variant uses them
  std::vector<PoolOptions> variants;

  int64_t template_count() const { return std::ssize(templates.ids); }
  bool flips() const;
  std::string summed_name() const;

  // Template numbers that cut the templates into batches of about `rows` rows, both ends included.
  std::vector<int64_t> batches(int64_t rows) const;

  [[noreturn]] void refuse_template(int64_t index) const;
};

std::vector<int32_t> media_sizes(Run& run, const Groups& templates, Span<const int64_t> media);

}  // namespace ffe
