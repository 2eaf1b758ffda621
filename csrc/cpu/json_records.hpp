// Columns from a long JSON list of objects, such as COCO's detections, without an object for each value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ffe {

// Each record has a number, or with a greater width a list of so many. What is absent or null is NaN.
struct NumberColumn {
  std::string key;
  int width;
  std::vector<double> values;
};

// Each record has a place among the distinct values, which are kept as JSON. The first of those is null.
struct WordColumn {
  std::string key;
  std::vector<int32_t> places;
  std::vector<std::string_view> words{"null"};
  std::unordered_map<std::string_view, int32_t> place_of{{"null", 0}};
};

struct JsonRecords {
  std::vector<NumberColumn> numbers;
  std::vector<WordColumn> words;
  size_t first = 0, end = 0;  // of the list in the text
};

// Reads the list that is the whole text or, if `member` is not empty, that member of the whole text. Of values
// under other keys, only the brackets and quotes are checked. A message starts with its line, and where the JSON
// is of another shape it says that `expected` was.
void read_json_records(std::string_view text, std::string_view member, std::string_view expected, JsonRecords& out);

}  // namespace ffe
