#include "core/pooling.hpp"

#include "core/errors.hpp"

namespace ffe {

bool PoolJob::flips() const {
  return std::any_of(variants.begin(), variants.end(), [](PoolOptions options) { return options.flip; });
}

std::string PoolJob::summed_name() const { return join(plain.name, " plus its mirrored view"); }

std::vector<int64_t> PoolJob::batches(int64_t rows) const {
  std::vector<int64_t> cuts{0};
  for (int64_t end = 1; end <= template_count(); ++end) {
    if (end == template_count() || templates.offsets[end] - templates.offsets[cuts.back()] >= rows) cuts.push_back(end);
  }
  return cuts;
}

void PoolJob::refuse_template(int64_t index) const {
  refuse("template ", templates.ids[index],
         " pools to a vector with no usable length: its detector scores are all zero, or its embeddings cancel");
}

std::vector<int32_t> media_sizes(Run& run, const Groups& templates, Span<const int64_t> media) {
  std::vector<int32_t> sizes(media.size);
  parallel_ranges(run, std::ssize(templates.ids), 2048, [&](int64_t first, int64_t last, int) {
    struct Frames {
      int64_t media;
      int32_t first, count;
    };
    std::vector<Frames> runs;  // frames of one media mostly adjoin, so there are few runs to sort
    for (int64_t index = first; index < last; ++index) {
      runs.clear();
      for (int64_t at = templates.offsets[index]; at < templates.offsets[index + 1]; ++at) {
        const int64_t id = media[templates.order[at]];
        if (runs.empty() || runs.back().media != id) runs.push_back({id, static_cast<int32_t>(at), 0});
        ++runs.back().count;
      }
      std::sort(runs.begin(), runs.end(), [](Frames a, Frames b) { return a.media < b.media; });
      for (auto begin = runs.begin(), end = begin; begin != runs.end();) {
        int32_t size = 0;
        for (; end != runs.end() && end->media == begin->media; ++end) size += end->count;
        for (; begin != end; ++begin) {
          for (int32_t frame = 0; frame < begin->count; ++frame) sizes[templates.order[begin->first + frame]] = size;
        }
      }
    }
  });
  return sizes;
}

}  // namespace ffe
