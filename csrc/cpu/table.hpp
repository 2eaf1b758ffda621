// A parallel parser for large text tables of numbers. docs/formats.md gives the grammar.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/ids.hpp"
#include "core/run.hpp"

namespace ffe {

enum class ColumnKind {
  skip,
  name,      // uint64: a hash, to compare the names in two files
  text,      // uint64: a hash of the whole field
  category,  // the same, for a column of few distinct values, whose spellings are kept
  optional,  // a category that may be empty
  score,     // float64, which may be NaN
  integer,   // int64
  real,      // float32
  label,     // int8: 1, 0 or -1
  key,       // int32: the place of an integer among the table's keys
};

inline bool has_spellings(ColumnKind kind) { return kind == ColumnKind::category || kind == ColumnKind::optional; }
inline bool needs_text(ColumnKind kind) { return kind != ColumnKind::skip && kind != ColumnKind::optional; }

using Spellings = std::unordered_map<uint64_t, std::string>;  // by hash

struct Column {
  std::string title;
  ColumnKind kind;
  char* values;  // room for most_rows()
  Spellings spellings;
};

struct Table {
  int file;
  int64_t bytes;
  std::string name;
  std::vector<Column> columns;
  int64_t start = 0;  // the byte where the rows begin; the caller reads the header
  char separator = ' ';
  const IdIndex* keys = nullptr;
  std::string unknown_key;  // what to say of an integer that is not among the keys

  int64_t most_rows() const {
    const auto filled =
        std::count_if(columns.begin(), columns.end(), [](const Column& one) { return needs_text(one.kind); });
    return bytes / (2 * std::max<int64_t>(filled, 1)) + 1;
  }
};

// Fills the columns, and returns the number of rows.
int64_t parse_table(Run& run, Table& table);

struct FoundRow {
  int64_t line = 0;  // counted from 1
  std::string text;
};

// Takes one pass, over a table that has been parsed.
std::vector<FoundRow> find_rows(Run& run, const Table& table, Span<const int64_t> rows);

}  // namespace ffe
