// The grammar of one line of a table.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace ffe {

// Calls visit(line) until it returns false.
template <class Visit> void for_each_line(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!visit(line)) return;
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

// A separator of ' ' stands for any run of spaces and tabs. Blanks around a field, double quotes
// around it, and empty fields at the end of the line are dropped. A comment, from "# ", has no fields.
void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields);

// ';' if the line has one, else ',' if it has one that could be a separator, else ' '.
char find_separator(std::string_view line);

// Finite numbers only.
std::optional<double> parse_real(std::string_view field);

// Also NaN, and with `decimal_comma` a comma for the point.
std::optional<double> parse_score(std::string_view field, bool decimal_comma);

// 1, 0 or -1, or a word such as true or impostor in any letter case.
std::optional<std::int8_t> parse_label(std::string_view field);

// Why parse_real refused a field.
const char* real_fault(std::string_view field);

// Reads a plain decimal of up to 15 digits at `text`, exactly, and returns its end; null for anything
// else. Some byte that is no digit or point must follow.
inline const char* parse_short_decimal(const char* text, double& value) {
  static constexpr double kPowers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const bool negative = *text == '-';
  const char* const first = text += negative;
  uint64_t digits = 0;
  const auto take_digits = [&] {
    for (; static_cast<uint8_t>(*text - '0') < 10; ++text) digits = digits * 10 + (*text - '0');
  };
  take_digits();
  const int64_t whole = text - first;
  if (*text == '.') ++text, take_digits();
  const int64_t decimals = greater<int64_t>(text - first - whole - 1, 0);
  if (whole == 0 || whole + decimals > 15) return nullptr;
  // Both numbers are exact in float64, so their quotient is correctly rounded.
  value = static_cast<double>(static_cast<int64_t>(digits)) / kPowers[decimals] * (negative ? -1 : 1);
  return text;
}

// Also whole numbers written as reals, such as numpy.savetxt's 1.000e+00.
std::optional<int64_t> parse_integer(std::string_view field);

uint64_t hash_text(std::string_view field);

// Of the file name without its folders and extension.
uint64_t hash_name(std::string_view field);

// Short, printable and in quotes, for a message.
std::string quoted(std::string_view text);

}  // namespace ffe
