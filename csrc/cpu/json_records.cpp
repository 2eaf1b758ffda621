#include "cpu/json_records.hpp"

#include <charconv>
#include <limits>

#include "core/errors.hpp"
#include "cpu/fields.hpp"

namespace ffe {
namespace {

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view expected) : text_(text), expected_(expected) {}

  size_t place() const { return at_; }

  // Returns the next byte that is not blank, or 0 at the end.
  char peek() {
    while (at_ < text_.size() && is_blank(text_[at_])) ++at_;
    return at_ < text_.size() ? text_[at_] : 0;
  }

  template <class Visit> void each_item(char open, char close, Visit visit) {
    if (!take(open)) peek() ? refuse_shape("it has ", quoted(value())) : refuse_syntax();
    if (take(close)) return;
    do visit();
    while (take(','));
    if (!take(close)) refuse_syntax();
  }

  template <class Visit> void each_member(Visit visit) {
    each_item('{', '}', [&] {
      if (peek() != '"') refuse_syntax();
      const std::string_view key = value();
      if (!take(':')) refuse_syntax();
      visit(key.substr(1, key.size() - 2));
    });
  }

  // Passes over one value, and returns its text.
  std::string_view value() {
    const char start = peek();
    const size_t first = at_;
    if (start == '"') {
      pass_string();
    } else if (start == '[' || start == '{') {
      pass_brackets();
    } else {
      while (at_ < text_.size() && !ends_word(text_[at_])) ++at_;
    }
    if (at_ == first) refuse_syntax();
    return text_.substr(first, at_ - first);
  }

  // It may be in quotes.
  double number() {
    std::string_view word = value();
    if (word == "null") return kAbsent;
    if (word[0] == '"') word = word.substr(1, word.size() - 2);
    double found = 0;
    const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), found);
    if (fault != std::errc() || end != word.data() + word.size()) refuse_shape(quoted(word), " is no number");
    return found;
  }

  [[noreturn]] void refuse_syntax() const { refuse("line ", line(), ": this is not valid JSON"); }

  template <class... Parts> [[noreturn]] void refuse_shape(const Parts&... cause) const {
    refuse("line ", line(), ": expected ", expected_, ", but ", cause...);
  }

 private:
  static bool ends_word(char c) { return c == ',' || c == ']' || c == '}' || is_blank(c); }

  int64_t line() const { return 1 + std::count(text_.begin(), text_.begin() + std::min(at_, text_.size()), '\n'); }

  bool take(char wanted) { return peek() == wanted && ++at_; }

  void pass_string() {
    for (++at_; at_ < text_.size() && text_[at_] != '"'; ++at_) at_ += text_[at_] == '\\';
    if (at_++ >= text_.size()) refuse_syntax();
  }

  void pass_brackets() {
    int64_t depth = 0;
    do {
      if (at_ >= text_.size()) refuse_syntax();
      const char c = text_[at_];
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
      c == '"' ? pass_string() : void(++at_);
    } while (depth > 0);
  }

  std::string_view text_, expected_;
  size_t at_ = 0;
};

void read_numbers(Scanner& scanner, NumberColumn& column) {
  double* const own = &column.values.back() + 1 - column.width;
  if (column.width == 1) {
    *own = scanner.number();
    return;
  }
  int64_t count = 0;
  scanner.each_item('[', ']', [&] { own[count++ % column.width] = scanner.number(); });
  if (count != column.width) scanner.refuse_shape("a ", column.key, " has ", count, " numbers");
}

void read_word(Scanner& scanner, WordColumn& column) {
  const std::string_view word = scanner.value();
  if (word[0] == '[' || word[0] == '{') scanner.refuse_shape("one ", column.key, " is ", quoted(word));
  if (const size_t count = column.places.size(); count > 1 && word == column.words[column.places[count - 2]]) {
    column.places.back() = column.places[count - 2];  // most repeat the record before, which spares the hashing
    return;
  }
  const auto [known, is_new] = column.place_of.try_emplace(word, std::ssize(column.words));
  if (is_new) column.words.push_back(word);
  column.places.back() = known->second;
}

void read_list(Scanner& scanner, JsonRecords& out) {
  scanner.peek();
  out.first = scanner.place();
  scanner.each_item('[', ']', [&] {
    for (NumberColumn& column : out.numbers) column.values.insert(column.values.end(), column.width, kAbsent);
    for (WordColumn& column : out.words) column.places.push_back(0);
    scanner.each_member([&](std::string_view key) {
      for (NumberColumn& column : out.numbers) {
        if (column.key == key) return read_numbers(scanner, column);
      }
      for (WordColumn& column : out.words) {
        if (column.key == key) return read_word(scanner, column);
      }
      scanner.value();
    });
  });
  out.end = scanner.place();
}

}  // namespace

void read_json_records(std::string_view text, std::string_view member, std::string_view expected, JsonRecords& out) {
  Scanner scanner(text, expected);
  if (member.empty()) {
    read_list(scanner, out);
  } else {
    scanner.each_member([&](std::string_view key) {
      if (key == member && out.end) scanner.refuse_shape("it has ", member, " twice");
      key == member ? read_list(scanner, out) : void(scanner.value());
    });
    if (!out.end) scanner.refuse_shape("it has no ", member);
  }
  scanner.peek();
  if (scanner.place() < text.size()) scanner.refuse_syntax();
}

}  // namespace ffe
