// Reads many small text files of boxes in parallel. docs/formats.md gives the grammar.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/run.hpp"
#include "core/views.hpp"

namespace ffe {

// A row is a class if `class_first`, four coordinates, and a score if `scored`. Other fields are ignored:
// those after the score, or with `score_last` those before it.
struct BoxFiles {
  std::vector<std::string> paths;
  bool class_first, scored, score_last;
  std::function<std::string(const std::string& path)> as_utf8;  // reads a file whose bytes are not that
};

struct BoxRows {
  Span<double> boxes, scores, classes;  // the last two are empty if the rows have none
  std::vector<int64_t> offsets;         // each file's rows

  // The name line: empty if the file has only a count line, and absent if it has neither.
  std::vector<std::optional<std::string>> names;
  std::vector<int64_t> widths;  // the most fields in a row of each file, counted if labels or `score_last`
};

std::vector<int64_t> file_sizes(Run& run, const BoxFiles& files);

// How many rows files of these sizes could hold; `rows` needs room for that many.
int64_t most_box_rows(const std::vector<int64_t>& sizes);

void read_box_files(Run& run, const BoxFiles& files, const std::vector<int64_t>& sizes, BoxRows& rows);

}  // namespace ffe
