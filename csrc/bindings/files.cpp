#include <sys/stat.h>

#include <optional>

#include "bindings/module.hpp"
#include "core/file.hpp"
#include "cpu/headers.hpp"

namespace ffe {
namespace {

std::string path_of(const py::str& name) {
  const auto encoded = py::reinterpret_steal<py::bytes>(PyUnicode_EncodeFSDefault(name.ptr()));
  if (!encoded) throw py::error_already_set();
  return encoded;
}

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
py::list read_small_files(const std::vector<py::str>& names, int64_t most_bytes) {
  std::vector<std::string> paths;
  for (const py::str& name : names) paths.push_back(path_of(name));
  std::vector<std::optional<std::string>> contents;
  {
    const py::gil_scoped_release released;
    for (const std::string& path : paths) contents.push_back(content_if_small(path, most_bytes));
  }
  py::list found;
  for (const auto& content : contents) found.append(content ? py::object(py::bytes(*content)) : py::none());
  return found;
}

py::object tar_header(const py::bytes& block) {
  const std::optional<TarHeader> header = read_tar_header(block);
  if (!header) return py::none();
  return py::make_tuple(py::bytes(&header->kind, 1), py::bytes(header->name), header->size);
}

py::object jpeg_size(const py::bytes& content) {
  const std::optional<PictureSize> size = plain_jpeg_size(content);
  if (!size) return py::none();
  return py::make_tuple(size->width, size->height);
}

}  // namespace

void bind_files(py::module_& module) {
  module.def("read_small_files", read_small_files);
  module.def("tar_header", tar_header);
  module.def("plain_jpeg_size", jpeg_size);
}

}  // namespace ffe
