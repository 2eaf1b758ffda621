#include "cpu/box_files.hpp"

#include <sys/stat.h>

#include <charconv>
#include <cmath>
#include <numeric>

#include "core/file.hpp"
#include "cpu/fields.hpp"
#include "cpu/row_counter.hpp"

namespace ffe {
namespace {

constexpr int64_t kTaskFiles = 8;
constexpr int64_t kMostFileBytes = 256 << 20;
constexpr double kLargestCoordinate = 1e9;

int64_t file_size(const std::string& path) {
  struct stat facts;
  if (stat(path.c_str(), &facts) != 0) refuse(path, ": ", std::generic_category().message(errno));
  require(S_ISREG(facts.st_mode), path, ": expected a regular file, not a folder or pipe");
  require(facts.st_size <= kMostFileBytes, path, ": a file of boxes may be at most 256 MiB");
  return facts.st_size;
}

void read_file(const BoxFiles& files, const std::string& path, int64_t size, std::string& text) {
  const OpenFile file(path);
  text.resize(size);
  read_exactly(file.descriptor, path.c_str(), 0, size, text.data());
  if (text.find('\0') != text.npos || text == "\xff\xfe") text = files.as_utf8(path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\n') == text.npos) std::replace(text.begin(), text.end(), '\r', '\n');
}

class BoxParser {
 public:
  explicit BoxParser(const BoxFiles& files)
      : files_(files),
        width_(files.class_first + 4 + files.scored),
        first_(files.class_first),
        is_label_(!files.scored),
        score_last_(files.score_last) {}

  int width() const { return width_; }
  std::vector<double> values;  // rows of width()
  int64_t most_fields = 0;     // in a row of the last file

  // Appends the file's rows and returns its header.
  std::optional<std::string> parse(const std::string& path, int64_t size) {
    read_file(files_, path, size, text_);
    most_fields = width_;
    const size_t before = values.size();
    std::vector<std::pair<int64_t, std::string_view>> header;
    int64_t number = 0;
    for_each_line(text_, [&](std::string_view line) {
      ++number;
      double row[6];
      if (!parse_plain(line, row)) {
        split_fields(line, find_separator(line), fields_);
        if (fields_.empty()) return true;
        if (values.size() == before && header.size() < 2 && is_header(header.empty())) {
          header.emplace_back(number, fields_.size() == 1 ? fields_[0] : line);
          return true;
        }
        parse_fields(join(path, ", line ", number, ": "), line, row);
        most_fields = std::max(most_fields, std::ssize(fields_));
      }
      for (int at = first_; at < first_ + 4; ++at) {
        if (std::abs(row[at]) > kLargestCoordinate) refuse(path, ", line ", number, ": a coordinate is beyond 1e9");
      }
      values.insert(values.end(), row, row + width_);
      return true;
    });
    if (header.empty()) return std::nullopt;

    const auto [count_line, count_text] = header.back();
    const std::optional<int64_t> count = parse_integer(count_text);
    const int64_t rows = static_cast<int64_t>(values.size() - before) / width_;
    // A lone number is a name, not a count, if it is the file's own.
    const bool has_count = header.size() == 2 || (count && hash_name(count_text) != hash_name(path));
    if (has_count && !count)
      refuse(path, ", line ", count_line, ": expected the number of boxes, not ", quoted(count_text));
    if (has_count && *count != rows) {
      refuse(path, ", line ", count_line, ": the count is ", *count, " but ", rows, " rows follow");
    }
    return std::string(header.size() == 1 && has_count ? "" : header[0].second);
  }

 private:
  // The usual row: short decimals with single spaces between them. The text's newline or final NUL ends it.
  bool parse_plain(std::string_view line, double* row) const {
    const char *at = line.data(), *const end = at + line.size();
    for (int field = 0; field < width_; ++field) {
      const char* const start = at;
      at = parse_short_decimal(start, row[field]);
      if (!at || (at != end && *at != ' ' && *at != '\r')) {
        at = std::find_if(start, end, [](char c) { return c == ' ' || c == '\r'; });
        const std::optional<double> value = parse_real({start, static_cast<size_t>(at - start)});
        if (!value) return false;
        row[field] = *value;
      }
      if (field + 1 < width_ && (at == end || *at++ != ' ')) return false;
    }
    return !(is_label_ || score_last_) || std::all_of(at, end, [](char c) { return c == ' ' || c == '\r'; });
  }

  bool is_header(bool first_line) const {
    const auto is_number = [](std::string_view field) {
      double value;  // NaN and infinity too: a row of them is no title
      return std::from_chars(field.data(), field.data() + field.size(), value).ptr == field.data() + field.size();
    };
    const auto numbers = std::count_if(fields_.begin(), fields_.end(), is_number);
    return fields_.size() == 1 || (first_line && !is_number(fields_.back()) && numbers < 3);
  }

  void parse_fields(const std::string& place, std::string_view line, double* row) const {
    require(std::ssize(fields_) >= width_, place, "expected ", width_, " numbers but found ", fields_.size(), ": ",
            quoted(line));
    for (int at = 0; at < width_; ++at) {
      const std::string_view field = score_last_ && at == width_ - 1 ? fields_.back() : fields_[at];
      const std::optional<double> value = parse_real(field);
      if (!value) refuse(place, quoted(field), " ", real_fault(field));
      row[at] = *value;
    }
  }

  const BoxFiles& files_;
  const int width_, first_;
  const bool is_label_, score_last_;
  std::string text_;
  std::vector<std::string_view> fields_;
};

}  // namespace

std::vector<int64_t> file_sizes(Run& run, const BoxFiles& files) {
  std::vector<int64_t> sizes(files.paths.size());
  parallel_ranges(run, std::ssize(sizes), 256, [&](int64_t first, int64_t last, int) {
    std::transform(files.paths.begin() + first, files.paths.begin() + last, sizes.begin() + first, file_size);
  });
  return sizes;
}

int64_t most_box_rows(const std::vector<int64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), std::ssize(sizes)) / 8;
}

void read_box_files(Run& run, const BoxFiles& files, const std::vector<int64_t>& sizes, BoxRows& out) {
  out.offsets.assign(files.paths.size() + 1, 0);
  out.names.resize(files.paths.size());
  out.widths.resize(files.paths.size());
  std::vector<BoxParser> parsers(run.threads, BoxParser(files));
  RowCounter counter;
  parallel_ranges(run, std::ssize(sizes), kTaskFiles, [&](int64_t first_file, int64_t last_file, int worker) {
    BoxParser& parser = parsers[worker];
    const auto [first, rows] = counter.place(first_file / kTaskFiles, [&] {
      parser.values.clear();
      for (int64_t file = first_file; file < last_file; ++file) {
        out.names[file] = parser.parse(files.paths[file], sizes[file]);
        out.widths[file] = parser.most_fields;
        out.offsets[file + 1] = std::ssize(parser.values) / parser.width();
      }
      return out.offsets[last_file];
    });
    for (int64_t file = first_file; file < last_file; ++file) out.offsets[file + 1] += first;
    const double* values = parser.values.data();
    for (int64_t row = first; row < first + rows; ++row) {
      if (files.class_first) out.classes[row] = *values++;
      std::copy_n(std::exchange(values, values + 4), 4, &out.boxes[4 * row]);
      if (files.scored) out.scores[row] = *values++;
    }
  });
}

}  // namespace ffe
