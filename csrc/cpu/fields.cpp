#include "cpu/fields.hpp"

#include <charconv>
#include <cmath>

namespace ffe {
namespace {

constexpr uint64_t kHashStart = 0xcbf29ce484222325, kHashPrime = 0x100000001b3;  // FNV-1a

std::string_view trimmed(std::string_view text, bool tabs_too = true) {
  const auto is_blank = [=](char c) { return c == ' ' || c == '\r' || (tabs_too && c == '\t'); };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

template <class T> std::optional<T> parse_whole_field(std::string_view field) {
  if (field.size() > 1 && field[0] == '+' && field[1] != '-') field.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
  return error == std::errc{} && end == field.data() + field.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields) {
  fields.clear();
  const auto ends_field = [&](char c) { return c == separator || (separator == ' ' && c == '\t'); };
  if (line.starts_with("# ") || trimmed(line) == "#") return;
  for (line = trimmed(line, separator != '\t'); !line.empty();) {
    size_t end = line[0] == '"' ? line.find('"', 1) : 0;
    while (end > 0 && end < line.size() - 1 && line[end + 1] == '"') end = line.find('"', end + 2);  // a doubled quote
    if (end == line.npos) end = 0;
    while (end < line.size() && !ends_field(line[end])) ++end;
    std::string_view field = trimmed(line.substr(0, end));
    if (field.size() >= 2 && field.front() == '"' && field.back() == '"')
      field = trimmed(field.substr(1, field.size() - 2));
    fields.push_back(field);
    line = trimmed(line.substr(std::min(end + 1, line.size())), separator != '\t');
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
}

char find_separator(std::string_view line) {
  if (line.find(';') != line.npos) return ';';
  // In "1.jpg 0,5" the comma is a decimal mark; the message for its field then shows that.
  std::vector<std::string_view> fields;
  split_fields(line, ' ', fields);
  const bool first_has_comma = !fields.empty() && fields[0].find(',') != line.npos;
  return first_has_comma || (fields.size() > 1 && fields[1].starts_with(',')) ? ',' : ' ';
}

std::optional<double> parse_real(std::string_view field) {
  const std::optional<double> value = parse_whole_field<double>(field);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<double> parse_score(std::string_view field, bool decimal_comma) {
  std::optional<double> value = parse_whole_field<double>(field);
  if (!value && decimal_comma) {
    std::string pointed(field);
    std::replace(pointed.begin(), pointed.end(), ',', '.');
    value = parse_whole_field<double>(pointed);
  }
  return value && !std::isinf(*value) ? value : std::nullopt;
}

std::optional<std::int8_t> parse_label(std::string_view field) {
  if (const auto number = parse_integer(field)) {
    return *number >= -1 && *number <= 1 ? std::optional(static_cast<std::int8_t>(*number)) : std::nullopt;
  }
  std::string word(field);
  for (char& c : word) c |= 0x20;
  for (const std::string_view genuine : {"true", "genuine", "same", "match", "mated", "yes"}) {
    if (word == genuine) return 1;
  }
  for (const std::string_view impostor :
       {"false", "impostor", "imposter", "different", "diff", "mismatch", "nonmated", "non-mated", "no"}) {
    if (word == impostor) return 0;
  }
  return std::nullopt;
}

uint64_t hash_text(std::string_view field) {
  uint64_t hash = kHashStart;
  for (const char c : field) hash = (hash ^ static_cast<uint8_t>(c)) * kHashPrime;
  return hash;
}

const char* real_fault(std::string_view field) {
  return field.find(',') != field.npos ? "has a comma: write decimals with a point" : "is not a finite number";
}

std::optional<int64_t> parse_integer(std::string_view field) {
  if (const auto value = parse_whole_field<int64_t>(field)) return value;
  const std::optional<double> real = parse_real(field);
  if (!real || *real != std::floor(*real) || std::abs(*real) >= 0x1p53) return std::nullopt;
  // 1.000 could be a thousand with its separator, and a spreadsheet's 1.23E+11 has lost digits.
  const size_t point = field.find('.'), exponent = field.find_first_of("eE");
  if (point != field.npos && exponent == field.npos && field.size() - point == 4 && std::abs(*real) > 1)
    return std::nullopt;
  if (exponent != field.npos && std::abs(*real) >= std::pow(10.0, static_cast<double>(exponent) - 1))
    return std::nullopt;
  return static_cast<int64_t>(*real);
}

uint64_t hash_name(std::string_view field) {
  uint64_t hash = kHashStart, before_dot = 0;
  for (const char c : field) {
    if (c == '.') before_dot = hash;
    hash = (hash ^ static_cast<uint8_t>(c)) * kHashPrime;
    if (c == '/' || c == '\\') hash = kHashStart, before_dot = 0;
  }
  return before_dot ? before_dot : hash;
}

std::string quoted(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string shown = "'";
  for (const char c : trimmed(text).substr(0, kLongest)) shown += c == '\t' ? ' ' : c >= ' ' && c <= '~' ? c : '?';
  return shown + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace ffe
