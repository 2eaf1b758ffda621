#include <map>
#include <optional>

#include "bindings/module.hpp"
#include "core/file.hpp"
#include "cpu/fields.hpp"
#include "cpu/json_records.hpp"
#include "cpu/table.hpp"

namespace ffe {
namespace {

// A fastfaceeval.io.table.Table, open as `file`.
class OpenTable {
 public:
  OpenTable(Call& call, py::handle object, int file, int64_t bytes) {
    static const std::map<std::string, ColumnKind> kKinds{
        {"skip", ColumnKind::skip},        {"name", ColumnKind::name}, {"integer", ColumnKind::integer},
        {"real", ColumnKind::real},        {"text", ColumnKind::text}, {"score", ColumnKind::score},
        {"label", ColumnKind::label},      {"key", ColumnKind::key},   {"category", ColumnKind::category},
        {"optional", ColumnKind::optional}};
    table.file = file;
    table.bytes = bytes;
    table.name = py::str(object.attr("path")).attr("encode")("utf-8", "replace").cast<std::string>();
    table.start = object.attr("start").cast<int64_t>();
    table.separator = object.attr("separator").cast<char>();
    table.unknown_key = object.attr("unknown_key").cast<std::string>();
    table.keys = &keys_.emplace(call.host_span<const int64_t>(object.attr("keys")));
    for (const auto& [title, kind] : object.attr("columns").cast<std::vector<std::pair<std::string, std::string>>>()) {
      table.columns.push_back({title, kKinds.at(kind), nullptr, {}});
    }
    require(bytes >= 0 && !table.columns.empty(), "a table needs columns");
  }

  Table table;

 private:
  std::optional<IdIndex> keys_;
};

py::dtype dtype_of(ColumnKind kind) {
  switch (kind) {
    case ColumnKind::real: return py::dtype::of<float>();
    case ColumnKind::score: return py::dtype::of<double>();
    case ColumnKind::label: return py::dtype::of<std::int8_t>();
    case ColumnKind::key: return py::dtype::of<int32_t>();
    default: return py::dtype::of<int64_t>();
  }
}

// Returns the columns of numbers; those of words, each as a JSON list and its places; and the ends of the list.
py::tuple json_records(const py::bytes& text, const std::string& member,
                       const std::vector<std::pair<std::string, int>>& widths, const std::vector<std::string>& keys,
                       const std::string& expected) {
  JsonRecords records;
  for (const auto& [key, width] : widths) {
    require(width > 0, "a column needs a width");
    records.numbers.push_back({key, width, {}});
  }
  for (const std::string& key : keys) records.words.emplace_back().key = key;
  read_json_records(std::string_view(text), member, expected, records);
  py::list numbers, words;
  for (const NumberColumn& column : records.numbers) numbers.append(to_numpy(column.values));
  for (const WordColumn& column : records.words) {
    std::string listed;
    for (const std::string_view word : column.words) listed.append(listed.empty() ? "[" : ",").append(word);
    words.append(py::make_tuple(py::bytes(listed + "]"), to_numpy(column.places)));
  }
  return py::make_tuple(numbers, words, records.first, records.end);
}

}  // namespace

void bind_tables(py::module_& module) {
  module.def("parse_table", [](py::handle context, py::handle object, int file, int64_t bytes) {
    Call call(context);
    OpenTable open(call, object, file, bytes);
    std::vector<py::array> arrays;
    for (Column& column : open.table.columns) {
      if (column.kind == ColumnKind::skip) continue;
      // Pages past the last row are never touched, so they cost no memory.
      arrays.emplace_back(dtype_of(column.kind), std::vector<int64_t>{open.table.most_rows()});
      column.values = static_cast<char*>(arrays.back().mutable_data());
    }
    const int64_t rows = call.compute([&] { return parse_table(call.run, open.table); });
    py::list columns;
    for (const py::array& array : arrays) columns.append(array[py::slice(0, rows, 1)]);
    py::list spellings;
    for (const Column& column : open.table.columns) {
      if (!has_spellings(column.kind)) continue;
      py::dict by_hash;
      for (const auto& [hash, text] : column.spellings) by_hash[py::int_(static_cast<int64_t>(hash))] = py::bytes(text);
      spellings.append(by_hash);
    }
    return py::make_tuple(columns, spellings);
  });
  module.def("find_rows", [](py::handle context, py::handle object, int file, int64_t bytes, py::handle listed) {
    Call call(context);
    const OpenTable open(call, object, file, bytes);
    const auto rows = call.host_span<const int64_t>(listed);
    py::list found;
    for (const FoundRow& row : call.compute([&] { return find_rows(call.run, open.table, rows); })) {
      found.append(py::make_tuple(row.line, py::bytes(row.text)));
    }
    return found;
  });
  module.def("json_records", &json_records);
  module.def("hash_names", [](const std::vector<std::string>& names) {
    py::array_t<int64_t> hashes(std::ssize(names));
    std::transform(names.begin(), names.end(), hashes.mutable_data(), hash_name);
    return hashes;
  });
  module.def("hash_text", [](const std::string& text) { return static_cast<int64_t>(hash_text(text)); });
  module.def("parse_label", [](const std::string& text) { return parse_label(text); });
  module.def("find_ids", [](py::handle context, py::handle known, py::handle listed, py::handle out) {
    Call call(context);
    const auto ids = call.host_span<const int64_t>(known), wanted = call.host_span<const int64_t>(listed);
    const auto places = call.host_span<int32_t>(out, wanted.size);
    call.compute([&] {
      const IdIndex index(ids);
      parallel_ranges(call.run, wanted.size, 1 << 16, [&](int64_t first, int64_t last, int) {
        for (int64_t at = first; at < last; ++at) places[at] = index.find(wanted[at]);
      });
    });
  });
  // Many small files, each the same header and then one row of `out`.
  module.def("read_records", [](py::handle context, const std::vector<std::string>& paths, const std::string& header,
                                py::handle out) {
    Call call(context);
    const auto rows = call.host_span<uint8_t>(out);
    const int64_t count = std::ssize(paths), row_bytes = count ? rows.size / count : 0,
                  size = std::ssize(header) + row_bytes;
    call.compute([&] {
      parallel_ranges(call.run, count, 64, [&](int64_t first, int64_t last, int) {
        std::string bytes(size + 1, '\0');
        for (int64_t row = first; row < last; ++row) {
          const int64_t got = read(OpenFile(paths[row]).descriptor, bytes.data(), size + 1);
          require(got >= size, paths[row], ": the file is cut short or unreadable; expected ", size, " bytes");
          require(got == size && bytes.starts_with(header), paths[row],
                  ": its length or type differs from the first file's");
          memcpy(&rows[row * row_bytes], bytes.data() + header.size(), row_bytes);
        }
      });
    });
  });
  module.def("group_rows", [](py::handle context, py::handle ids) {
    Call call(context);
    const auto values = call.host_span<const int64_t>(ids);
    const Groups groups = call.compute([&] { return group_rows(values); });
    return py::make_tuple(to_numpy(groups.ids), to_numpy(groups.offsets), to_numpy(groups.order));
  });
}

}  // namespace ffe
