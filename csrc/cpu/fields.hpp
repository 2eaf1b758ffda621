// The grammar of one line of a table.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace ffe {

// A separator of ' ' stands for any run of spaces and tabs. Blanks around a field, double quotes
// around it, and empty fields at the end of the line are dropped. A comment, from '#', has no fields.
void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields);

// ';' if the line has one, else ',' if it has one that could be a separator, else ' '.
char find_separator(std::string_view line);

// Finite numbers only.
std::optional<double> parse_real(std::string_view field);

// Also whole numbers written as reals, such as numpy.savetxt's 1.000e+00.
std::optional<int64_t> parse_integer(std::string_view field);

// Of the file name without its folders and extension.
uint64_t hash_name(std::string_view field);

// Short, printable and in quotes, for a message.
std::string quoted(std::string_view text);

}  // namespace ffe
