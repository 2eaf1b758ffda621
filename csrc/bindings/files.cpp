#include <sys/stat.h>

#include <optional>

#include "bindings/module.hpp"
#include "core/file.hpp"

namespace ffe {
namespace {

std::optional<std::string> content_if_small(const std::string& path, int64_t most_bytes) try {
  struct stat facts;
  const bool is_regular = path.find('\0') == path.npos && stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode);
  if (!is_regular || facts.st_size == 0 || facts.st_size > most_bytes) return std::nullopt;
  std::string content(facts.st_size, '\0');
  read_exactly(OpenFile(path).descriptor, "", 0, facts.st_size, content.data());
  return content;
} catch (const InputError&) {
  return std::nullopt;
}

// Python gives up its lock at each system call. Beside other threads, that costs nearly as much as decoding a crop.
// None stands for a file that is large or cannot be read.
py::list read_small_files(const std::vector<std::string>& paths, int64_t most_bytes) {
  std::vector<std::optional<std::string>> contents;
  {
    const py::gil_scoped_release released;
    for (const std::string& path : paths) contents.push_back(content_if_small(path, most_bytes));
  }
  py::list found;
  for (const auto& content : contents) found.append(content ? py::object(py::bytes(*content)) : py::none());
  return found;
}

}  // namespace

void bind_files(py::module_& module) { module.def("read_small_files", read_small_files); }

}  // namespace ffe
