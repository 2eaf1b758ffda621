#include "cpu/matches.hpp"

#include <array>
#include <cfloat>

#include "core/errors.hpp"

namespace ffe {
namespace {

constexpr int kThresholds = kScoreBins - 1;

// In this form: 417 of them differ in the last bits from (1000 - k) / 1000.
constexpr auto kThreshold = [] {
  std::array<double, kThresholds> values{};
  for (int bin = 0; bin < kThresholds; ++bin) values[bin] = 1 - static_cast<double>(bin + 1) / kThresholds;
  return values;
}();

double normalised(double score, ScoreRange range) {
  if (range.matlab) {
    const float low = static_cast<float>(range.low), high = std::max(static_cast<float>(range.high), FLT_MIN);
    return high > low && range.high > range.low ? static_cast<float>(score - low) / (high - low) : 1;
  }
  return range.high > range.low ? (score - range.low) / (range.high - range.low) : 1;
}

int bin_of(double share) {
  int bin = static_cast<int>(lesser(greater((1 - share) * kThresholds, 0.0), double{kThresholds}));
  while (bin > 0 && share >= kThreshold[bin - 1]) --bin;
  while (bin < kThresholds && share < kThreshold[bin]) ++bin;
  return bin;
}

}  // namespace

void claim_faces(Run& run, BestFaces found, double least_overlap, Span<int32_t> faces, Span<int32_t> finders) {
  const int64_t images = found.offsets.size - 1;
  parallel_ranges(run, images, images / (faces.size / 50'000 + 1) + 1, [&](int64_t first, int64_t last, int) {
    std::fill(finders.data + found.face_offsets[first], finders.data + found.face_offsets[last], -1);
    for (int64_t image = first; image < last; ++image) {
      for (int64_t row = found.offsets[image]; row < found.offsets[image + 1]; ++row) {
        const int64_t count = found.face_offsets[image + 1] - found.face_offsets[image];
        const bool hits = found.overlaps[row] >= least_overlap && found.best[row] >= 0 && found.best[row] < count;
        faces[row] = hits ? static_cast<int32_t>(found.face_offsets[image] + found.best[row]) : -1;
        if (!hits) continue;
        int32_t& finder = finders[faces[row]];
        if (finder < 0 || found.scores[row] > found.scores[finder]) finder = static_cast<int32_t>(row);
      }
    }
  });
}

void bin_scores(Run& run, Span<const double> scores, Span<const int32_t> faces, Span<const uint8_t> subsets,
                ScoreRange range, Span<int64_t> counts, Span<double> lowest) {
  std::fill(counts.begin(), counts.end(), 0);
  std::fill(lowest.begin(), lowest.end(), kInfinity);
  std::mutex mutex;
  parallel_ranges(run, scores.size, 1 << 16, [&](int64_t first, int64_t last, int) {
    std::vector<int32_t> my_counts(counts.size);
    std::vector<double> my_lowest(kScoreBins, kInfinity);
    for (int64_t row = first; row < last; ++row) {
      if (faces[row] >= subsets.size) refuse("there is no face ", faces[row]);
      const int bin = bin_of(normalised(scores[row], range));
      ++my_counts[(faces[row] < 0 ? kMissKind : subsets[faces[row]] % kMissKind) * kScoreBins + bin];
      my_lowest[bin] = std::min(my_lowest[bin], scores[row]);
    }
    const std::lock_guard lock(mutex);
    for (int64_t at = 0; at < counts.size; ++at) counts[at] += my_counts[at];
    for (int bin = 0; bin < kScoreBins; ++bin) lowest[bin] = std::min(lowest[bin], my_lowest[bin]);
  });
}

}  // namespace ffe
