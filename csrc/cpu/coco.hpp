// COCO's matching of detections to faces. docs/detection.md gives the rule.
#pragma once

#include "core/boxes.hpp"
#include "core/run.hpp"

namespace ffe {

enum FaceKind : uint8_t { kIgnoredFace, kCountedFace, kCrowd };

struct AreaRange {
  double least, most;
};

// Image i has the boxes from offsets[i] to offsets[i + 1].
struct SizedBoxes {
  Span<const Box<double>> boxes;
  Span<const double> areas;
  Span<const int64_t> offsets;
};

struct CocoTask {
  SizedBoxes detections, faces;  // an image's detections come best first
  Span<const uint8_t> kinds;     // of the faces
  Span<const double> levels;     // of overlap, ascending
  Span<const AreaRange> ranges;
};

// outcomes[range][level][detection] is 1 for a true positive, 0 for a false one and -1 if it is ignored.
void match_as_coco(Run& run, const CocoTask& task, Span<int8_t> outcomes);

}  // namespace ffe
