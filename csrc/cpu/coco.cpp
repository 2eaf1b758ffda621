#include "cpu/coco.hpp"

namespace ffe {
namespace {

struct Candidate {
  int64_t face;
  double overlap;
};

bool is_within(double area, AreaRange range) { return area >= range.least && area <= range.most; }

// Lists the faces that reach the lowest level. A crowd's overlap is a share of the detection alone.
void find_candidates(const CocoTask& task, int64_t image, int64_t row, std::vector<Candidate>& found) {
  const Box<double> box = task.detections.boxes[row];
  const double area = task.detections.areas[row];
  for (int64_t face = task.faces.offsets[image]; face < task.faces.offsets[image + 1]; ++face) {
    const Box<double> other = task.faces.boxes[face];
    const double width = lesser(box.x2, other.x2) - greater(box.x1, other.x1);
    const double height = lesser(box.y2, other.y2) - greater(box.y1, other.y1);
    if (lesser(width, height) <= 0) continue;
    const double shared = width * height;
    const double both = area + (other.x2 - other.x1) * (other.y2 - other.y1) - shared;
    const double overlap = shared / (task.kinds[face] == kCrowd ? area : both);
    if (overlap >= task.levels[0]) found.push_back({face, overlap});
  }
}

// Returns the detection's outcome, and takes its face. `taken` is by the faces of all images.
int8_t take_best(const CocoTask& task, Span<const Candidate> candidates, AreaRange range, double level, double area,
                 uint8_t* taken) {
  Candidate best[2] = {{-1, level}, {-1, level}};  // among the ignored faces, and among those that count
  for (const Candidate candidate : candidates) {
    const int64_t face = candidate.face;
    const bool counts = task.kinds[face] == kCountedFace && is_within(task.faces.areas[face], range);
    if (!taken[face] && candidate.overlap >= best[counts].overlap) best[counts] = candidate;
  }
  const bool is_hit = best[1].face >= 0;
  const int64_t face = best[is_hit].face;
  if (face < 0) return is_within(area, range) ? 0 : -1;
  taken[face] = task.kinds[face] != kCrowd;
  return is_hit ? 1 : -1;
}

}  // namespace

void match_as_coco(Run& run, const CocoTask& task, Span<int8_t> outcomes) {
  const SizedBoxes& detections = task.detections;
  std::vector<uint8_t> taken(task.faces.boxes.size);
  parallel_ranges(run, detections.offsets.size - 1, 16, [&](int64_t first_image, int64_t last_image, int) {
    std::vector<Candidate> candidates;
    std::vector<int64_t> starts;
    for (int64_t image = first_image; image < last_image; ++image) {
      const int64_t first = detections.offsets[image], count = detections.offsets[image + 1] - first;
      candidates.clear();
      starts.assign(1, 0);
      for (int64_t at = 0; at < count; ++at) {
        find_candidates(task, image, first + at, candidates);
        starts.push_back(std::ssize(candidates));
      }
      int8_t* out = outcomes.data + first;
      for (const AreaRange range : task.ranges) {
        for (const double level : task.levels) {
          std::fill(taken.begin() + task.faces.offsets[image], taken.begin() + task.faces.offsets[image + 1], 0);
          for (int64_t at = 0; at < count; ++at) {
            const Span<const Candidate> own{candidates.data() + starts[at], starts[at + 1] - starts[at]};
            out[at] = take_best(task, own, range, level, detections.areas[first + at], taken.data());
          }
          out += detections.boxes.size;
        }
      }
    }
  });
}

}  // namespace ffe
