// The file is cut into pieces at line ends. A piece whose lines all have one plain shape is parsed a
// column at a time; any other goes line by line, which also words every message.
#include "cpu/table.hpp"

#include <numeric>

#include "core/buffer.hpp"
#include "core/file.hpp"
#include "cpu/fields.hpp"
#include "cpu/kernels.hpp"
#include "cpu/row_counter.hpp"

namespace ffe {
namespace {

constexpr int64_t kPieceBytes = 128 << 10;
constexpr int64_t kLongestLine = 4096;
constexpr int64_t kMargin = 64;  // the kernels read a little outside the text

int64_t value_bytes(ColumnKind kind) {
  return kind == ColumnKind::skip                              ? 0
         : kind == ColumnKind::label                           ? 1
         : kind == ColumnKind::real || kind == ColumnKind::key ? 4
                                                               : 8;
}

bool is_whole(const Column& column) {
  return column.kind == ColumnKind::integer || column.kind == ColumnKind::label || column.kind == ColumnKind::key;
}

bool is_numeric(const Column& column) {
  return is_whole(column) || column.kind == ColumnKind::real || column.kind == ColumnKind::score;
}

struct BadLine {
  int64_t offset;
  std::string cause;
};

class Parser {
 public:
  explicit Parser(const Table& table) : table_(table) { inspect_head(); }

  int64_t pieces() const { return ceil_div(table_.bytes - start_, kPieceBytes); }

  struct Workspace {
    Buffer<char> text;
    Buffer<uint32_t> delimiters;
    Buffer<int32_t> numbers;
    std::vector<Buffer<char>> values;
    std::vector<Spellings> spellings;
    std::string_view lines;  // the piece, ending with a newline
    int64_t offset = 0;      // of `lines` in the file
  };

  // Fills space.values and returns the number of rows.
  int64_t parse_piece(int64_t piece, Workspace& space) const {
    read_piece(piece, space);
    space.values.resize(table_.columns.size());
    space.spellings.resize(table_.columns.size());
    for (size_t at = 0; at < space.values.size(); ++at) {
      space.values[at].reserve(kMostPieceRows * value_bytes(table_.columns[at].kind));
    }
    const int64_t rows = parse_plain(space);
    return rows >= 0 ? rows : parse_lines(space);
  }

  // A row of a piece, and how many lines come before it there.
  FoundRow row_in(int64_t piece, int64_t row, Workspace& space) const {
    read_piece(piece, space);
    std::vector<std::string_view> fields;
    FoundRow found;
    for_each_line(space.lines, [&](std::string_view line) {
      split_fields(line, separator_, fields);
      if (fields.empty() || row-- > 0) return true;
      found = {std::count(space.lines.data(), line.data(), '\n'), std::string(line)};
      return false;
    });
    return found;
  }

  int64_t line_at(int64_t offset) const {
    std::string text;
    int64_t line = 1;
    for (int64_t at = 0; at < offset; at += kPieceBytes) {
      text.resize(std::min(kPieceBytes, offset - at));
      read_text(at, std::ssize(text), text.data());
      line += std::count(text.begin(), text.end(), '\n');
    }
    return line;
  }

 private:
  static constexpr int64_t kMostPieceBytes = kPieceBytes + kLongestLine + 2, kMostPieceRows = kMostPieceBytes / 2;

  void inspect_head() {
    std::string head(std::min(table_.bytes, kPieceBytes), '\0');
    read_exactly(table_.file, table_.name.c_str(), 0, std::ssize(head), head.data());
    bare_returns_ = head.find('\n') == head.npos;
  }

  void read_text(int64_t offset, int64_t size, char* text) const {
    read_exactly(table_.file, table_.name.c_str(), offset, size, text);
    if (bare_returns_) std::replace(text, text + size, '\r', '\n');
  }

  // A piece owns the lines that start inside it.
  void read_piece(int64_t piece, Workspace& space) const {
    const int64_t begin = start_ + piece * kPieceBytes - (piece > 0), end = start_ + (piece + 1) * kPieceBytes;
    int64_t size = std::min(end + kLongestLine, table_.bytes) - begin;
    char* const text = space.text.reserve(kMostPieceBytes + 2 * kMargin) + kMargin;
    std::fill_n(text - kMargin, kMargin, '\n');
    read_text(begin, size, text);
    if (begin + size == table_.bytes && text[size - 1] != '\n') text[size++] = '\n';
    const std::string_view all(text, size);
    const size_t first = piece > 0 ? all.find('\n') + 1 : 0, last = all.find('\n', std::min(end - begin, size) - 1);
    if (last == all.npos) throw BadLine{begin + size - 1, join("it is longer than ", kLongestLine, " bytes")};
    space.lines = all.substr(first, last + 1 - first);
    space.offset = begin + static_cast<int64_t>(first);
    std::fill_n(text + last + 1, kMargin, 'x');
  }

  // -1 unless every line has the delimiters of the first, and every field is simple.
  int64_t parse_plain(Workspace& space) const {
    const Kernels& simd = kernels();
    const char* const text = space.lines.data();
    uint32_t* const ends = space.delimiters.reserve(kMostPieceBytes + 2 * kMargin) + 1;
    ends[-1] = UINT32_MAX;
    const int64_t count = simd.find_delimiters(text, std::ssize(space.lines), ends);
    const int64_t columns = std::ssize(table_.columns);
    if (count == 0) return 0;
    int64_t step = 1;
    while (text[ends[step - 1]] != '\n') ++step;
    if (step < columns || count % step != 0 || count / step > kMostPieceRows) return -1;
    const int64_t rows = count / step;

    // If the line ends are in place and the separators are enough for all other delimiters, the shape holds.
    const int64_t separators = step - 1 - (step > 1 && text[ends[step - 2]] == '\r');
    const char separator = separators > 0 ? text[ends[0]] : separator_;
    if ((separator != separator_ && (separator_ != ' ' || separator != '\t')) || separators < columns - 1 ||
        simd.count_bytes(text, std::ssize(space.lines), separator) != rows * separators) {
      return -1;
    }
    for (int64_t at = 0; at < step; ++at) {
      uint32_t faults = 0;
      const char line_end = text[ends[at]];
      for (int64_t row = 0; at >= separators && row < rows; ++row) faults |= text[ends[row * step + at]] ^ line_end;
      const bool must_be_empty = at >= columns;
      const bool may_be_empty = !must_be_empty && separator_ != ' ' && table_.columns[at].kind == ColumnKind::optional;
      if (must_be_empty || (!may_be_empty && !is_numeric(table_.columns[at]))) {
        for (int64_t row = 0; row < rows; ++row)
          faults |= (ends[row * step + at] == ends[row * step + at - 1] + 1) != must_be_empty;
      }
      if (faults) return -1;
    }
    for (int64_t at = 0; at < columns; ++at) {
      if (!parse_column(table_.columns[at], text, ends + at, step, rows, space, space.values[at].data())) return -1;
    }
    return rows;
  }

  bool parse_column(const Column& column, const char* text, const uint32_t* ends, int64_t step, int64_t rows,
                    Workspace& space, char* out) const {
    if (column.kind == ColumnKind::skip) return true;
    int32_t* const numbers = space.numbers.reserve(kMostPieceRows);
    if (is_whole(column) && kernels().parse_digits(text, ends, step, rows, numbers)) {
      if (column.kind == ColumnKind::key)
        return table_.keys->find_all({numbers, rows}, reinterpret_cast<int32_t*>(out));
      if (column.kind == ColumnKind::integer) return std::copy_n(numbers, rows, reinterpret_cast<int64_t*>(out)), true;
      int32_t seen = 0;
      for (int64_t row = 0; row < rows; ++row) seen |= numbers[row], out[row] = static_cast<char>(numbers[row]);
      return seen <= 1;
    }
    for (int64_t row = 0; row < rows; ++row, ends += step) {
      if (store(column, {text + (ends[-1] + 1), ends[0] - ends[-1] - 1}, out, row, space)) return false;
    }
    return true;
  }

  int64_t parse_lines(Workspace& space) const {
    std::vector<std::string_view> fields;
    const size_t columns = table_.columns.size();
    // Between blanks a missing field would shift the others, so only a separator can leave one empty.
    const auto may_be_empty = [&](size_t at) { return separator_ != ' ' && !needs_text(table_.columns[at].kind); };
    int64_t rows = 0;
    for_each_line(space.lines, [&](std::string_view line) {
      const int64_t offset = space.offset + (line.data() - space.lines.data());
      split_fields(line, separator_, fields);
      if (fields.empty()) return true;
      while (fields.size() < columns && may_be_empty(fields.size())) fields.emplace_back();
      if (fields.size() != columns) {
        throw BadLine{offset, join("expected ", columns, " fields (", titles(), ") but found ", fields.size(), ": ",
                                   quoted(line))};
      }
      for (size_t at = 0; at < columns; ++at) {
        const Column& column = table_.columns[at];
        const char* cause = fields[at].empty() && !may_be_empty(at)
                                ? "is empty"
                                : store(column, fields[at], space.values[at].data(), rows, space);
        if (cause) throw BadLine{offset, join(column.title, " ", quoted(fields[at]), " ", cause)};
      }
      ++rows;
      return true;
    });
    return rows;
  }

  // Returns what is wrong with the field, if anything.
  const char* store(const Column& column, std::string_view field, char* out, int64_t row, Workspace& space) const {
    const auto put = [&](auto value) { return memcpy(out + row * sizeof value, &value, sizeof value), nullptr; };
    if (column.kind == ColumnKind::skip) return nullptr;
    if (column.kind == ColumnKind::name) return put(hash_name(field));
    if (column.kind == ColumnKind::real) {
      const std::optional<double> real = parse_score(field, has_decimal_commas());
      if (real && std::abs(*real) <= 1e38) return put(static_cast<float>(*real));
      return real_fault(field);
    }
    if (column.kind == ColumnKind::text) return put(hash_text(field));
    if (has_spellings(column.kind)) {
      const uint64_t hash = hash_text(field);
      space.spellings[&column - table_.columns.data()].try_emplace(hash, field);
      return put(hash);
    }
    if (column.kind == ColumnKind::score) {
      const std::optional<double> score = parse_score(field, has_decimal_commas());
      return score ? put(*score) : real_fault(field);
    }
    if (column.kind == ColumnKind::label) {
      const std::optional<std::int8_t> label = parse_label(field);
      return label ? put(*label) : "is not 1 (genuine) or 0 (impostor)";
    }
    const std::optional<int64_t> integer = parse_integer(field);
    if (!integer) return "is not a whole number in plain digits";
    if (column.kind == ColumnKind::integer) return put(*integer);
    const int32_t place = table_.keys->find(*integer);
    return place >= 0 ? put(place) : table_.unknown_key.c_str();
  }

  bool has_decimal_commas() const { return separator_ == ';' || separator_ == '\t'; }

  std::string titles() const {
    std::string text;
    for (const Column& column : table_.columns) text += join(text.empty() ? "" : ", ", column.title);
    return text;
  }

  const Table& table_;
  const int64_t start_ = std::clamp<int64_t>(table_.start, 0, table_.bytes);
  const char separator_ = table_.separator;
  bool bare_returns_ = false;  // lines end as in Excel's "CSV (Macintosh)"
};

}  // namespace

int64_t parse_table(Run& run, Table& table) {
  const Parser parser(table);
  std::vector<Parser::Workspace> spaces(run.threads);
  RowCounter counter;
  try {
    parallel_for(run, parser.pieces(), [&](int64_t piece, int worker) {
      const auto [first, rows] = counter.place(piece, [&] { return parser.parse_piece(piece, spaces[worker]); });
      require(first + rows <= table.most_rows(), table.name, ": it changed while it was being read");
      for (size_t at = 0; at < table.columns.size(); ++at) {
        const int64_t bytes = value_bytes(table.columns[at].kind);
        if (bytes > 0) memcpy(table.columns[at].values + first * bytes, spaces[worker].values[at].data(), rows * bytes);
      }
    });
  } catch (const BadLine& bad) {
    refuse(table.name, ", line ", parser.line_at(bad.offset), ": ", bad.cause);
  }
  for (Parser::Workspace& space : spaces) {
    for (size_t at = 0; at < space.spellings.size(); ++at) table.columns[at].spellings.merge(space.spellings[at]);
  }
  return counter.total();
}

std::vector<FoundRow> find_rows(Run& run, const Table& table, Span<const int64_t> rows) {
  const Parser parser(table);
  std::vector<Parser::Workspace> spaces(run.threads);
  std::vector<int64_t> first_rows(parser.pieces() + 1), first_lines(parser.pieces() + 1, parser.line_at(table.start));
  try {
    parallel_for(run, parser.pieces(), [&](int64_t piece, int worker) {
      first_rows[piece + 1] = parser.parse_piece(piece, spaces[worker]);
      const std::string_view lines = spaces[worker].lines;
      first_lines[piece + 1] = kernels().count_bytes(lines.data(), std::ssize(lines), '\n');
    });
    std::partial_sum(first_rows.begin(), first_rows.end(), first_rows.begin());
    std::partial_sum(first_lines.begin(), first_lines.end(), first_lines.begin());
    std::vector<FoundRow> found;
    for (const int64_t row : rows) {
      if (row < 0 || row >= first_rows.back()) throw BadLine{};
      const int64_t piece = std::upper_bound(first_rows.begin(), first_rows.end(), row) - first_rows.begin() - 1;
      found.push_back(parser.row_in(piece, row - first_rows[piece], spaces[0]));
      found.back().line += first_lines[piece];
    }
    return found;
  } catch (const BadLine&) {
    refuse(table.name, ": it changed while it was being read");
  }
}

}  // namespace ffe
