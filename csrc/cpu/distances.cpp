#include "cpu/distances.hpp"

#include "core/checks.hpp"
#include "cpu/euclidean.hpp"
#include "cpu/vectors.hpp"

namespace ffe {
namespace {

class Fuser {
 public:
  Fuser(const std::vector<Matrix>& views, Fusion fusion)
      : views_(views), fusion_(fusion), floats_(packed_stride(views[0].dim)) {}

  int64_t room() const { return std::ssize(views_) * views_[0].dim; }
  int64_t width() const { return fusion_ == Fusion::sum ? views_[0].dim : room(); }

  // Returns the mean length of the views, or NaN if one is unusable.
  double fuse(int64_t row, double* out) {
    const int64_t dim = views_[0].dim;
    double lengths = 0, *part = out;
    for (const Matrix& view : views_) {
      if (view.dtype == Dtype::float64) {
        memcpy(part, view.row(row), dim * sizeof(double));
      } else {
        simd_.widen(float_row(simd_, view, row, floats_.data()), dim, part);
      }
      const double squares = simd_.pairwise_squares(part, dim), length = usable_length(squares) ? sqrt(squares) : NAN;
      if (fusion_ == Fusion::join_units || views_.size() == 1) simd_.divide(part, dim, length);
      lengths += length, part += dim;
    }
    if (fusion_ == Fusion::join_units || views_.size() == 1) return lengths / std::ssize(views_);
    for (int64_t at = 0; fusion_ == Fusion::sum && at < dim; ++at) out[at] += out[dim + at];
    simd_.divide(out, width(), sqrt(simd_.pairwise_squares(out, width())));
    return lengths / 2;
  }

 private:
  const Kernels& simd_ = kernels();
  const std::vector<Matrix>& views_;
  const Fusion fusion_;
  std::vector<float> floats_;
};

}  // namespace

void fused_distances(Run& run, const std::vector<Matrix>& views, Fusion fusion, Span<const int64_t> rows,
                     Span<double> distances, Span<double> lengths) {
  require(views.size() == 1 || (views.size() == 2 && views[0].rows == views[1].rows && views[0].dim == views[1].dim),
          "expected one view, or two of one shape");
  for (const int64_t row : rows) require(row >= 0 && row < views[0].rows, "row ", row, " is out of range");
  parallel_ranges(run, distances.size, 256, [&](int64_t first, int64_t last, int) {
    const Kernels& simd = kernels();
    Fuser fuser(views, fusion);
    const Buffer<double> left(fuser.room()), right(fuser.room());
    const int64_t width = fuser.width();
    for (int64_t pair = first; pair < last; ++pair) {
      lengths[2 * pair] = fuser.fuse(rows[2 * pair], left.data());
      lengths[2 * pair + 1] = fuser.fuse(rows[2 * pair + 1], right.data());
      simd.subtract(right.data(), width, left.data());
      distances[pair] = simd.pairwise_squares(left.data(), width) + 0 * (lengths[2 * pair] + lengths[2 * pair + 1]);
    }
  });
}

void euclidean_scores(Run& run, const Matrix& vectors, PairList<int64_t> pairs, Span<float> scores) {
  const Kernels& simd = kernels();
  parallel_ranges(run, scores.size, ceil_div(1 << 19, vectors.dim), [&](int64_t first, int64_t last, int) {
    const Buffer<float> left(packed_stride(vectors.dim)), right(packed_stride(vectors.dim));
    const auto usable_row = [&](int64_t row, float* spare) {
      require(row >= 0 && row < vectors.rows, "row ", row, " is out of range");
      const float* const values = float_row(simd, vectors, row, spare);
      if (!simd.plainly_usable(values, vectors.dim)) checked_inverse(simd, values, vectors.dim, vectors.name, row);
      return values;
    };
    for (int64_t pair = first; pair < last; ++pair) {
      const float* const a = usable_row(pairs.left[pair], left.data());
      scores[pair] = euclidean_score(simd, a, usable_row(pairs.right[pair], right.data()), vectors.dim);
    }
  });
}

}  // namespace ffe
