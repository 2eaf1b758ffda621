#include "core/backend.hpp"
#include "core/file.hpp"
#include "cpu/vectors.hpp"

namespace ffe {
namespace {

constexpr int64_t kWindowBytes = 128 << 10;  // two windows stay in the second-level cache
constexpr int64_t kTaskBytes = 4 << 20;

// Gives the rows of a list in turn, reading ahead if they are in a file.
class RowStream {
 public:
  RowStream(const Matrix& source, Span<const int32_t> rows) : source_(source), window_(source), rows_(rows) {}

  const float* row(const Kernels& simd, int64_t member) {
    if (source_.file < 0) return float_row(simd, source_, rows_[member], spare_.data());
    if (member >= window_end_) {
      const int64_t capacity = ceil_div(kWindowBytes, source_.row_bytes());
      window_start_ = member;
      window_end_ = std::min(member + capacity, rows_.size);
      window_.data = bytes_.reserve(capacity * source_.row_bytes());
      gather_rows(source_, rows_.slice(member, window_end_ - member), bytes_.data());
    }
    if (source_.remainders) {
      source_.remainders[rows_[member]] = simd.crc_remainder(window_.row(member - window_start_), source_.row_bytes());
    }
    return float_row(simd, window_, member - window_start_, spare_.data());
  }

 private:
  const Matrix& source_;
  Matrix window_;
  Span<const int32_t> rows_;
  int64_t window_start_ = 0, window_end_ = 0;
  Buffer<char> bytes_;
  Buffer<float> spare_{packed_stride(source_.dim)};
};

void pool_batch(const PoolJob& job, int64_t first, int64_t last, Span<float> pooled) {
  const Kernels& simd = kernels();
  const std::vector<int64_t>& offsets = job.templates.offsets;
  const Span<const int32_t> rows{&job.templates.order[offsets[first]], offsets[last] - offsets[first]};
  const int64_t dim = job.plain.dim, variants = std::ssize(job.variants);
  const bool flips = job.flips();
  const std::string summed_name = job.summed_name();
  bool normalises[2] = {};
  for (const PoolOptions options : job.variants) normalises[options.flip] |= options.normalize;
  const auto inspect = [&](const float* values, bool measure, const char* name, int64_t row) {
    return measure || !simd.plainly_usable(values, dim) ? checked_inverse(simd, values, dim, name, row) : 1.0f;
  };

  RowStream plain(job.plain, rows), mirrored(job.mirrored, rows);
  const Buffer<float> summed(dim);
  const Buffer<double> sums(variants * dim);
  for (int64_t index = first, member = 0; index < last; ++index) {
    std::fill_n(sums.data(), variants * dim, 0.0);
    for (; member < offsets[index + 1] - offsets[first]; ++member) {
      const int32_t row = rows[member];
      const float* const views[2] = {plain.row(simd, member), summed.data()};
      float inverses[2] = {inspect(views[0], normalises[0], job.plain.name, row), 1};
      if (flips) {
        const float* const other = mirrored.row(simd, member);
        inspect(other, false, job.mirrored.name, row);
        simd.add(views[0], other, dim, summed.data());
        inverses[1] = inspect(views[1], normalises[1], summed_name.c_str(), row);
      }
      for (int64_t variant = 0; variant < variants; ++variant) {
        const PoolOptions options = job.variants[variant];
        const float detector_score = options.detector_score ? job.detector_scores[row] : 1;
        simd.accumulate(views[options.flip],
                        row_weight(options, job.media_sizes[row], detector_score, inverses[options.flip]), dim,
                        &sums[variant * dim]);
      }
    }
    for (int64_t variant = 0; variant < variants; ++variant) {
      float* const out = &pooled[(variant * job.template_count() + index) * dim];
      simd.convert(reinterpret_cast<const char*>(&sums[variant * dim]), Dtype::float64, dim, out);
      const double sum_squares = simd.sum_squares(out, dim);
      if (!usable_length(sum_squares)) job.refuse_template(index);
      const float inverse = inverse_length(sum_squares);
      for (int64_t at = 0; at < dim; ++at) out[at] *= inverse;
    }
  }
}

}  // namespace

void pool_templates(Run& run, const PoolJob& job, Span<float> pooled) {
  const std::vector<int64_t> cuts = job.batches(kTaskBytes / job.plain.row_bytes());
  parallel_for(run, std::ssize(cuts) - 1,
               [&](int64_t task, int) { pool_batch(job, cuts[task], cuts[task + 1], pooled); });
}

}  // namespace ffe
