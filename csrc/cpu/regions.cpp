#include "cpu/regions.hpp"

#include <cmath>
#include <numbers>

#include "core/errors.hpp"

namespace ffe {
namespace {

// The official program also fills an ellipse's outline, which comes to this much of each radius.
constexpr double kOutline = 0.4;
constexpr double kLeastGain = 1e-12;  // keeps rounding errors from running in circles

double nearest_pixel(double value) { return std::nearbyint(static_cast<float>(value)); }

int32_t clamped(double value, int64_t size) {
  return static_cast<int32_t>(std::clamp(value, 0.0, static_cast<double>(size)));
}

// The pixels of a convex region that lie inside the image.
class Pixels {
 public:
  void fill(const Regions& regions, int64_t index, int64_t width, int64_t height) {
    const double* values = regions.values.data + index * regions.width();
    rows_.clear();
    regions.are_ellipses ? fill_ellipse(values, width, height) : fill_rectangle(values, width, height);
    area_ = 0;
    extent_ = {INT32_MAX, 0};
    for (const Row row : rows_) {
      area_ += row.end - row.first;
      extent_ = {std::min(extent_.first, row.first), std::max(extent_.end, row.end)};
    }
  }

  double overlap(const Pixels& other) const {
    if (shared_by(extent_, other.extent_) == 0) return 0;
    const int64_t end = std::min(top_ + std::ssize(rows_), other.top_ + std::ssize(other.rows_));
    int64_t shared = 0;
    for (int64_t y = std::max(top_, other.top_); y < end; ++y)
      shared += shared_by(rows_[y - top_], other.rows_[y - other.top_]);
    return shared ? static_cast<double>(shared) / static_cast<double>(area_ + other.area_ - shared) : 0;
  }

 private:
  struct Row {
    int32_t first, end;
  };

  static int32_t shared_by(Row a, Row b) { return std::max(std::min(a.end, b.end) - std::max(a.first, b.first), 0); }

  void fill_rectangle(const double* corners, int64_t width, int64_t height) {
    const auto [left, right] = std::minmax({nearest_pixel(corners[0]), nearest_pixel(corners[2])});
    const auto [top, bottom] = std::minmax({nearest_pixel(corners[1]), nearest_pixel(corners[3])});
    top_ = clamped(top, height);
    rows_.assign(clamped(bottom + 1, height) - top_, {clamped(left, width), clamped(right + 1, width)});
  }

  void fill_ellipse(const double* values, int64_t width, int64_t height) {
    constexpr double kDegree = std::numbers::pi / 180;
    const double a = std::trunc(std::abs(values[0])) + kOutline, b = std::trunc(std::abs(values[1])) + kOutline;
    const double angle = std::nearbyint(values[2] / kDegree) * kDegree, cos = std::cos(angle), sin = std::sin(angle);
    const double centre_x = nearest_pixel(values[3]), centre_y = nearest_pixel(values[4]);
    const double squared_reach = a * a * sin * sin + b * b * cos * cos;  // up and down from the centre
    const double reach = std::floor(std::sqrt(squared_reach));
    const double slant = (a * a - b * b) * sin * cos / squared_reach, stretch = a * b / squared_reach;
    top_ = clamped(centre_y - reach, height);
    for (int32_t y = top_, end = clamped(centre_y + reach + 1, height); y < end; ++y) {
      const double below = y - centre_y, middle = centre_x + slant * below;
      const double half = stretch * std::sqrt(std::max(squared_reach - below * below, 0.0));
      rows_.push_back({clamped(std::ceil(middle - half), width), clamped(std::floor(middle + half) + 1, width)});
    }
  }

  std::vector<Row> rows_;
  Row extent_{};
  int32_t top_ = 0;
  int64_t area_ = 0;
};

// The one-to-one matching with the greatest sum of overlaps, as detections are added. One that has lost its face
// never wins another, so only the faces' owners are kept.
class Assignment {
 public:
  explicit Assignment(int64_t faces) : owners_(faces, std::vector<double>(faces)) {}

  // Seeks the best chain in which the detection takes a face, whose owner takes another, and so on.
  void add(const std::vector<double>& overlaps) {
    const int64_t faces = std::ssize(owners_);
    gains_.assign(faces, -kInfinity);
    sources_.assign(faces, -1);
    pending_.clear();
    offer(overlaps, -1, 0);
    for (size_t at = 0; at < pending_.size(); ++at) offer(owners_[pending_[at]], pending_[at], gains_[pending_[at]]);
    int64_t face = std::max_element(gains_.begin(), gains_.end()) - gains_.begin();
    if (faces == 0 || gains_[face] <= kLeastGain) return;
    for (; sources_[face] >= 0; face = sources_[face]) owners_[face].swap(owners_[sources_[face]]);
    owners_[face] = overlaps;
  }

  std::pair<int32_t, double> hits_and_sum() const {
    std::pair<int32_t, double> totals{};
    for (size_t face = 0; face < owners_.size(); ++face) {
      totals.first += owners_[face][face] > 0.5;
      totals.second += owners_[face][face];
    }
    return totals;
  }

 private:
  // Lets a detection that has left the face `source` try the others.
  void offer(const std::vector<double>& overlaps, int64_t source, double gain_so_far) {
    for (int64_t face = 0; face < std::ssize(owners_); ++face) {
      const double gain = gain_so_far + overlaps[face] - owners_[face][face];
      if (overlaps[face] == 0 || gain <= gains_[face] + kLeastGain || leads_through(source, face)) continue;
      gains_[face] = gain;
      sources_[face] = source;
      pending_.push_back(face);
    }
  }

  bool leads_through(int64_t end, int64_t face) const {
    while (end >= 0 && end != face) end = sources_[end];
    return end == face;
  }

  std::vector<std::vector<double>> owners_;  // each owner's overlap with every face; zeros where there is none
  std::vector<double> gains_;                // of the best chain that ends by driving out this face's owner
  std::vector<int64_t> sources_, pending_;
};

}  // namespace

void match_regions(Run& run, const Regions& detections, const Regions& faces, Span<const int64_t> sizes,
                   Span<int32_t> hit_gains, Span<double> overlap_gains) {
  parallel_for(run, faces.offsets.size - 1, [&](int64_t image, int) {
    const int64_t width = sizes[2 * image], height = sizes[2 * image + 1];
    const int64_t count = faces.offsets[image + 1] - faces.offsets[image];
    require(count <= kMostFacesOfAnImage, "an image may have ", kMostFacesOfAnImage, " faces, not ", count);
    require(std::min(width, height) >= 1 && std::max(width, height) <= kLongestImageSide,
            "an image's sides may be from 1 to ", kLongestImageSide, " pixels");
    std::vector<Pixels> labelled(count);
    for (int64_t at = 0; at < count; ++at) labelled[at].fill(faces, faces.offsets[image] + at, width, height);
    Assignment assignment(count);
    Pixels detected;
    std::vector<double> overlaps(count);
    std::pair<int32_t, double> before{};
    for (int64_t row = detections.offsets[image]; row < detections.offsets[image + 1]; ++row) {
      detected.fill(detections, row, width, height);
      for (int64_t at = 0; at < count; ++at) overlaps[at] = detected.overlap(labelled[at]);
      assignment.add(overlaps);
      const auto after = assignment.hits_and_sum();
      hit_gains[row] = after.first - before.first;
      overlap_gains[row] = after.second - before.second;
      before = after;
    }
  });
}

}  // namespace ffe
