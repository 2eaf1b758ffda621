#include "bindings/module.hpp"

namespace ffe {
namespace {

void score_pairs(py::handle context, py::handle vectors, py::handle left, py::handle right, py::handle out) {
  Call call(context);
  const Matrix matrix = call.matrix(vectors);
  const auto scores = call.span<float>(out);
  const auto score = [&]<class Index>(Index) {
    const PairList<Index> pairs{call.span<const Index>(left, scores.size), call.span<const Index>(right, scores.size)};
    call.compute([&] { pair_scores(call.run, matrix, pairs, scores); });
  };
  call.holds<int32_t>(left) ? score(int32_t{}) : score(int64_t{});
}

// `allocate` is given the number of templates and returns the output array.
py::tuple pool(py::handle context, py::handle plain, py::handle mirrored, py::handle templates, py::handle media,
               py::handle detector_scores, const std::vector<std::tuple<bool, bool, bool>>& variants,
               py::function allocate) {
  Call call(context);
  PoolJob job;
  job.plain = call.matrix(plain, true);
  for (const auto& [flip, normalize, detector_score] : variants) {
    job.variants.push_back({flip, normalize, detector_score});
    if (detector_score) job.detector_scores = call.host_span<const float>(detector_scores, job.plain.rows);
  }
  if (job.flips()) {
    job.mirrored = call.matrix(mirrored, true);
    require(job.mirrored.rows == job.plain.rows && job.mirrored.dim == job.plain.dim &&
                job.mirrored.on_device == job.plain.on_device,
            job.mirrored.name, " and ", job.plain.name, " must have one shape and be on one device");
  }
  const auto template_ids = call.host_span<const int64_t>(templates, job.plain.rows);
  const auto media_ids = call.host_span<const int64_t>(media, job.plain.rows);
  call.compute([&] {
    job.templates = group_rows(template_ids);
    job.media_sizes = media_sizes(call.run, job.templates, media_ids);
  });
  const py::object out = allocate(job.template_count());
  const auto pooled = call.span<float>(out, std::ssize(variants) * job.template_count() * job.plain.dim);
  call.compute([&] { pool_templates(call.run, job, pooled); });
  return py::make_tuple(to_numpy(job.templates.ids), out);
}

}  // namespace

void bind_similarity(py::module_& module) {
  module.def("pair_scores", score_pairs);
  module.def("pool_templates", pool);
}

}  // namespace ffe
