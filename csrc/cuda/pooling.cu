#include "core/backend.hpp"
#include "cuda/vectors.cuh"

namespace ffe {
namespace {

// The rows of some consecutive templates, in template order.
struct Batch {
  Matrix plain, mirrored;
  Span<const int32_t> rows;  // their numbers in the whole matrix
  bool gathered;             // whether the matrices hold just these rows
  bool flips;

  __device__ __forceinline__ int64_t stored_at(int64_t member) const { return gathered ? member : rows[member]; }
};

struct Faults {
  LengthFault::Recorder plain, mirrored, summed;
};

// inverse[2 * member + flip]
__global__ void lengths_kernel(Batch batch, float* inverse, Faults faults) {
  const int64_t member = warp_index();
  if (member >= batch.rows.size) return;
  const int64_t row = batch.stored_at(member);
  const double plain = warp_sum_squares(batch.plain, row);
  faults.plain.inspect(batch.rows[member], plain);
  double summed = plain;
  if (batch.flips) {
    faults.mirrored.inspect(batch.rows[member], warp_sum_squares(batch.mirrored, row));
    summed = warp_sum_squares(batch.plain, row, &batch.mirrored);
    faults.summed.inspect(batch.rows[member], summed);
  }
  if (lane_index() < 2) inverse[2 * member + lane_index()] = inverse_length(lane_index() ? summed : plain);
}

__global__ void weights_kernel(Batch batch, PoolOptions options, const int32_t* media_sizes,
                               const float* detector_scores, const float* inverse, float* weights) {
  const int64_t member = thread_index();
  if (member >= batch.rows.size) return;
  const int32_t row = batch.rows[member];
  weights[member] = row_weight(options, media_sizes[row], options.detector_score ? detector_scores[row] : 1,
                               inverse[2 * member + options.flip]);
}

__global__ void sum_kernel(Batch batch, bool flip, const int64_t* offsets, int64_t templates, const float* weights,
                           float* pooled) {
  const int64_t index = thread_index() / batch.plain.dim, dimension = thread_index() % batch.plain.dim;
  if (index >= templates) return;
  double sum = 0;
  for (int64_t member = offsets[index] - offsets[0]; member < offsets[index + 1] - offsets[0]; ++member) {
    float value = component(batch.plain, batch.stored_at(member), dimension);
    if (flip) value += component(batch.mirrored, batch.stored_at(member), dimension);
    sum += static_cast<double>(weights[member]) * value;
  }
  pooled[thread_index()] = static_cast<float>(sum);
}

__global__ void scale_kernel(float* values, int64_t size, int64_t dim, const float* factors) {
  if (thread_index() < size) values[thread_index()] *= factors[thread_index() / dim];
}

void normalise(const PoolJob& job, float* pooled) {
  const int64_t dim = job.plain.dim, rows = job.template_count() * std::ssize(job.variants);
  const DeviceArray<float> inverse(rows);
  const LengthFault fault;
  inverse_lengths({reinterpret_cast<const char*>(pooled), rows, dim, dim * 4}, nullptr, inverse.data(), fault);
  if (const int64_t row = fault.row(); row >= 0) job.refuse_template(row % job.template_count());
  launch(scale_kernel, rows * dim, pooled, rows * dim, dim, inverse.data());
}

}  // namespace

void pool_templates(Run& run, const PoolJob& job, Span<float> out) {
  const Staged pooled(out);
  const Staged detector_scores(job.detector_scores);
  const auto order = upload(job.templates.order), media_sizes = upload(job.media_sizes);
  const auto offsets = upload(job.templates.offsets);
  const LengthFault plain_fault, mirrored_fault, summed_fault;
  const int64_t dim = job.plain.dim, batch_bytes = std::min<int64_t>(working_memory(run) / 4, 1 << 26);
  const std::vector<int64_t> cuts = job.batches(job.plain.on_device ? kMaxRows : batch_bytes / job.plain.row_bytes());

  for (size_t cut = 1; cut < cuts.size(); ++cut) {
    const int64_t first = cuts[cut - 1], templates = cuts[cut] - first, start = job.templates.offsets[first];
    const int64_t members = job.templates.offsets[cuts[cut]] - start;
    const Span<const int32_t> rows{&job.templates.order[start], members};
    const DeviceMatrix plain(run, job.plain, rows);
    const DeviceMatrix mirrored = job.flips() ? DeviceMatrix(run, job.mirrored, rows) : DeviceMatrix(run, Matrix{});
    const Batch batch{plain.view(), mirrored.view(), order.span().slice(start, members), !job.plain.on_device,
                      job.flips()};
    const DeviceArray<float> inverse(2 * members), weights(members);
    launch(lengths_kernel, members * kWarp, batch, inverse.data(),
           Faults{plain_fault.recorder(), mirrored_fault.recorder(), summed_fault.recorder()});
    plain_fault.raise(job.plain.name);
    mirrored_fault.raise(job.mirrored.name);
    summed_fault.raise(job.summed_name());

    float* target = pooled.data() + first * dim;
    for (const PoolOptions options : job.variants) {
      launch(weights_kernel, members, batch, options, media_sizes.data(), detector_scores.data(), inverse.data(),
             weights.data());
      launch(sum_kernel, templates * dim, batch, options.flip, offsets.data() + first, templates, weights.data(),
             target);
      target += job.template_count() * dim;
    }
    run.tick(static_cast<double>(cut) / static_cast<double>(cuts.size()));
  }
  normalise(job, pooled.data());
  pooled.deliver();
}

}  // namespace ffe
