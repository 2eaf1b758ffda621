#include "cpu/curves.hpp"

#include <numeric>

#include "core/buffer.hpp"
#include "core/checks.hpp"

namespace ffe {
namespace {

constexpr int64_t kGrain = 1 << 17;
constexpr int64_t kPiece = 1 << 12;
constexpr int kMostRanges = 16;  // comparing with more is slower than looking each cell up

// Thins rows `from` to the last but one, moving those that stay to `to` onwards, and returns their end.
// `step` is the step into row `from`, and is left as the step into the last row.
int64_t thin_rows(CountTable table, int64_t from, int64_t to, double (&step)[2]) {
  for (int64_t row = from; row + 1 < table.rows; ++row) {
    const double threshold = table.thresholds[row], false_accepts = table.false_accepts[row],
                 true_accepts = table.true_accepts[row];
    const double across = table.false_accepts[row + 1] - false_accepts, up = table.true_accepts[row + 1] - true_accepts;
    table.thresholds[to] = threshold, table.false_accepts[to] = false_accepts, table.true_accepts[to] = true_accepts;
    to += (across != step[0]) | (up != step[1]);
    step[0] = across, step[1] = up;
  }
  const int64_t last = table.rows - 1;
  table.thresholds[to] = table.thresholds[last];
  table.false_accepts[to] = table.false_accepts[last], table.true_accepts[to] = table.true_accepts[last];
  return to + 1;
}

}  // namespace

void keep_corners(CountTable& table) {
  double step[2] = {-1, -1};  // unlike any real step, so the highest score's row stays
  if (table.rows > 1) table.rows = thin_rows(table, 1, 1, step);
}

template <class T>
void tabulate(Run& run, Span<const T> genuine, Span<const T> impostor, bool corners_only, CountTable& out) {
  CountTable table = out;
  table.thresholds[0] = kInfinity, table.false_accepts[0] = table.true_accepts[0] = 0, table.rows = 1;
  double step[2] = {-1, -1};
  const auto top = [](Span<const T> scores, int64_t left) { return left > 0 ? scores[left - 1] : -T{kInfinity}; };
  // In pieces, so that thinning finds the rows in the cache and the table never grows to its full room.
  for (int64_t genuine_left = genuine.size, impostor_left = impostor.size; genuine_left + impostor_left > 0;) {
    const int64_t unthinned = std::max<int64_t>(table.rows - 1, 1), end = table.rows + kPiece;
    T next_genuine = top(genuine, genuine_left), next_impostor = top(impostor, impostor_left);
    while (table.rows < end && genuine_left + impostor_left > 0) {
      const T score = greater(next_genuine, next_impostor);
      const bool is_genuine = (next_genuine >= next_impostor && genuine_left > 0) || impostor_left == 0;
      genuine_left -= is_genuine, impostor_left -= !is_genuine;
      next_genuine = top(genuine, genuine_left), next_impostor = top(impostor, impostor_left);
      table.thresholds[table.rows] = score;
      table.false_accepts[table.rows] = static_cast<double>(impostor.size - impostor_left);
      table.true_accepts[table.rows] = static_cast<double>(genuine.size - genuine_left);
      table.rows += greater(next_genuine, next_impostor) != score;
    }
    if (corners_only && table.rows > 1) table.rows = thin_rows(table, unthinned, unthinned, step);
    run.tick(1 - static_cast<double>(genuine_left + impostor_left) / static_cast<double>(genuine.size + impostor.size));
  }
  out = table;
}

template <class T>
int64_t split_scores(Run& run, Span<const T> scores, Span<const std::int8_t> labels, Span<T> parted) {
  const int64_t tasks = ceil_div(scores.size, kGrain);
  std::vector<int64_t> genuine_before(tasks + 1);
  parallel_ranges(run, scores.size, kGrain, [&](int64_t first, int64_t last, int) {
    int64_t total = 0;
    for (int64_t start = first; start < last; start += 128) {
      uint8_t count = 0;  // narrow, so that the loop takes a register of labels at a time
      for (const std::int8_t label : labels.slice(start, std::min<int64_t>(128, last - start))) count += label == 1;
      total += count;
    }
    genuine_before[first / kGrain + 1] = total;
  });
  std::partial_sum(genuine_before.begin(), genuine_before.end(), genuine_before.begin());
  const int64_t impostors = scores.size - genuine_before.back();

  const auto split = kernels().of<T>().split;
  parallel_ranges(run, scores.size, kGrain, [&](int64_t first, int64_t last, int) {
    int64_t genuine_at = genuine_before[first / kGrain];
    const int64_t genuine_end = genuine_before[first / kGrain + 1];
    for (; first < last; first += kPiece) {
      const int64_t size = std::min(kPiece, last - first);
      T genuine[kPiece + 1], impostor[kPiece + 1];
      const int64_t count = split(&scores[first], &labels[first], size, genuine, impostor);
      for (int64_t at = first; count < 0 && at < first + size; ++at) {
        if (!usable_score(scores[at])) refuse_score(at);
        if (!usable_label(labels[at])) refuse_label(at);
      }
      require(count >= 0 && genuine_at + count <= genuine_end && first + size - genuine_at - count <= impostors,
              "the labels changed while they were being read");
      std::copy_n(genuine, count, parted.data + impostors + genuine_at);
      std::copy_n(impostor, size - count, parted.data + first - genuine_at);
      genuine_at += count;
    }
  });
  return impostors;
}

template <class T>
int64_t sift_scores(Run& run, Span<const T> scores, CellGrid<T> grid, Span<const std::int8_t> wanted,
                    Span<int64_t> counts, Span<T> picked) {
  const auto& simd = kernels().of<T>();
  std::vector<uint32_t> ranges;
  for (const auto* at = wanted.begin(); counts.size == 0 && (at = std::find(at, wanted.end(), 1)) != wanted.end();) {
    const auto* const end = std::find(at + 1, wanted.end(), 0);
    ranges.insert(ranges.end(), {static_cast<uint32_t>(at - wanted.begin()), static_cast<uint32_t>(end - at)});
    at = end;
  }
  const int range_count = static_cast<int>(ranges.size() / 2);
  const bool by_ranges = counts.size == 0 && range_count <= kMostRanges;
  std::vector<Buffer<uint32_t>> tables(run.threads);
  std::atomic<int64_t> picked_count{0};
  parallel_ranges(run, scores.size, kGrain, [&](int64_t first, int64_t last, int worker) {
    if (!by_ranges && !tables[worker].data())
      std::copy(wanted.begin(), wanted.end(), tables[worker].reserve(wanted.size));
    for (; first < last; first += kPiece) {
      T found[kPiece];
      const int64_t size = std::min(kPiece, last - first);
      const int64_t count = by_ranges ? simd.pick(&scores[first], size, grid, ranges.data(), range_count, found)
                                      : simd.sift(&scores[first], size, grid, tables[worker].data(), found);
      std::copy_n(found, count, picked.data + picked_count.fetch_add(count));
    }
  });
  std::fill(counts.begin(), counts.end(), 0);
  for (const Buffer<uint32_t>& table : tables) {
    for (int64_t cell = 0; table.data() && cell < counts.size; ++cell) counts[cell] += table[cell] / 2;
  }
  return picked_count;
}

template <class T> int64_t doubled_wins(Run& run, Span<const T> genuine, Span<const T> impostor) {
  std::atomic<int64_t> wins{0};
  parallel_ranges(run, genuine.size, kGrain, [&](int64_t first, int64_t last, int) {
    constexpr int kLook = 8;  // comparing several at once spares a branch that would mispredict
    int64_t below = count_below(impostor.data, impostor.size, genuine[first], false), not_above = below, sum = 0;
    const auto advance = [&](int64_t at, auto passes) {
      for (int step = kLook; step == kLook && at + kLook <= impostor.size; at += step) {
        step = 0;
        for (int look = 0; look < kLook; ++look) step += passes(impostor[at + look]);
      }
      while (at + kLook > impostor.size && at < impostor.size && passes(impostor[at])) ++at;
      return at;
    };
    for (const T score : genuine.slice(first, last - first)) {
      below = advance(below, [score](T other) { return other < score; });
      not_above = advance(not_above, [score](T other) { return other <= score; });
      sum += below + not_above;
    }
    wins += sum;
  });
  return wins;
}

#define FFE_INSTANTIATE(T)                                                                                         \
  template int64_t split_scores(Run&, Span<const T>, Span<const std::int8_t>, Span<T>);                            \
  template int64_t sift_scores(Run&, Span<const T>, CellGrid<T>, Span<const std::int8_t>, Span<int64_t>, Span<T>); \
  template void tabulate(Run&, Span<const T>, Span<const T>, bool, CountTable&);                                   \
  template int64_t doubled_wins(Run&, Span<const T>, Span<const T>);
FFE_INSTANTIATE(float)
FFE_INSTANTIATE(double)

}  // namespace ffe
