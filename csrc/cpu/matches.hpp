// From each detection's best face to the counts behind a precision-recall curve.
#pragma once

#include "core/run.hpp"
#include "core/views.hpp"

namespace ffe {

struct BestFaces {
  Span<const int64_t> offsets, face_offsets;  // each image's detections and faces
  Span<const int64_t> best;                   // counted within the image
  Span<const double> overlaps, scores;
};

// faces[d] is the face that detection d hits, and finders[f] the highest-scoring detection that hits
// face f, the earlier on a tie; -1 for none. That needs no sorting, since a detection never falls back
// to its second-best face.
void claim_faces(Run& run, BestFaces found, double least_overlap, Span<int32_t> faces, Span<int32_t> finders);

// Bin k holds the scores first accepted by threshold 1 - (k + 1) / 1000 of the range. One more bin
// holds those that none accepts, which MATLAB's float32 can cause.
constexpr int kScoreBins = 1001;
constexpr int kMissKind = 8;  // kinds 0 to 7 are hits, by the bits of the subsets that count the face

struct ScoreRange {
  double low, high;
  bool matlab;
};

// counts[kind][bin], and the lowest score in each bin.
void bin_scores(Run& run, Span<const double> scores, Span<const int32_t> faces, Span<const uint8_t> subsets,
                ScoreRange range, Span<int64_t> counts, Span<double> lowest);

}  // namespace ffe
