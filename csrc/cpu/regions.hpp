// FDDB's matching of rectangles and ellipses, as sets of pixels. docs/fddb.md gives the rule.
#pragma once

#include "core/run.hpp"
#include "core/views.hpp"

namespace ffe {

constexpr int64_t kMostFacesOfAnImage = 2000;
constexpr int64_t kLongestImageSide = 1 << 15;

// Image i has the regions from offsets[i] to offsets[i + 1]. A rectangle is x1, y1, x2 and y2. An ellipse is its
// two radii, the first one's angle in radians, and x and y of its centre.
struct Regions {
  Span<const double> values;
  Span<const int64_t> offsets;
  bool are_ellipses;

  int width() const { return are_ellipses ? 5 : 4; }
};

// An image's detections come best first, and `sizes` has each image's width and height. Each detection is told by
// how much it changes the best matching of those before it: in pairs that overlap by more than half, and in the
// sum of all overlaps.
void match_regions(Run& run, const Regions& detections, const Regions& faces, Span<const int64_t> sizes,
                   Span<int32_t> hit_gains, Span<double> overlap_gains);

}  // namespace ffe
