#include "matrix/io/safetensors.h"

#include <nlohmann/json.hpp>
#include <set>

#include "matrix/io/output_file.h"
#include "matrix/io/stored.h"

namespace lumat::io {
namespace {

using Json = nlohmann::json;

constexpr std::uint64_t kLongestHeader = 100'000'000;  // the format's own limit
constexpr int kDeepestNesting = 8;
constexpr std::string_view kMetadataKey = "__metadata__";

constexpr std::pair<std::string_view, Stored> kTypes[] = {
    {"F64", {Kind::real, 8}},         {"F32", {Kind::real, 4}},
    {"F16", {Kind::real, 2}},         {"BF16", {Kind::brain_real, 2}},
    {"I64", {Kind::signed_int, 8}},   {"I32", {Kind::signed_int, 4}},
    {"I16", {Kind::signed_int, 2}},   {"I8", {Kind::signed_int, 1}},
    {"U64", {Kind::unsigned_int, 8}}, {"U32", {Kind::unsigned_int, 4}},
    {"U16", {Kind::unsigned_int, 2}}, {"U8", {Kind::unsigned_int, 1}},
    {"BOOL", {Kind::boolean, 1}}};

struct Extent {
  Index begin;
  Index end;

  auto operator<=>(const Extent&) const = default;
};

struct Entry {
  std::string name;
  Stored stored;
  Shape shape;
  Extent extent;
};

struct Header {
  std::vector<Entry> entries;
  Metadata metadata;
};

std::string place_of(const std::string& name) { return join("entry ", excerpt(name)); }

Stored stored_of(const Json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) fail("dtype must be a string");
  const auto& text = dtype->get_ref<const std::string&>();
  for (const auto& [name, stored] : kTypes) {
    if (name == text) return stored;
  }
  fail("the element type ", excerpt(text),
       " is none of F16, BF16, F32, F64, the integers and BOOL");
}

std::string_view type_name(DType dtype) {
  const auto matches = [&](const auto& type) { return type.second == stored_as(dtype); };
  return std::find_if(std::begin(kTypes), std::end(kTypes), matches)->first;
}

std::vector<Index> sizes_at(const Json& entry, const char* key) {
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && size.get<std::uint64_t>() <= kMaxSize;
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    fail(key, " must be a list of whole numbers from 0 to 2^48");
  }
  return list->get<std::vector<Index>>();
}

Entry entry_of(const std::string& name, const Json& json) {
  const Stored stored = stored_of(json);
  const Shape shape = flattened(sizes_at(json, "shape"));
  const std::vector<Index> offsets = sizes_at(json, "data_offsets");
  if (offsets.size() != 2) fail("data_offsets must be a start and an end");
  const Index bytes = size_product(shape.rows, shape.cols) * stored.bytes;
  if (offsets[1] - offsets[0] != bytes) {
    fail("its ", shape, " elements take ", bytes, " bytes, but its data_offsets are ", offsets[0],
         " and ", offsets[1]);
  }
  return {name, stored, shape, {offsets[0], offsets[1]}};
}

Metadata metadata_of(const Json& json) {
  const auto is_string = [](const Json& value) { return value.is_string(); };
  if (!json.is_object() || !std::all_of(json.begin(), json.end(), is_string)) {
    fail(kMetadataKey, " must map strings to strings");
  }
  return json.get<Metadata>();
}

// Takes each entry as the parser completes it, since a JSON object keeps neither order nor twins.
Header parse_header(const std::string& text) {
  using Event = Json::parse_event_t;
  Header header;
  std::set<std::string> names;
  std::string name;
  const auto on_event = [&](int depth, Event event, const Json& json) {
    if (depth > kDeepestNesting) fail("the header is nested too deeply");
    if (depth == 0 && event != Event::object_start && event != Event::object_end) {
      fail("the header must be a JSON object");
    }
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (event == Event::key) {
      name = json.get<std::string>();
      if (!names.insert(name).second) fail("the name ", excerpt(name), " occurs twice");
      return true;
    }
    if (name != kMetadataKey) {
      header.entries.push_back(at_place(place_of(name), [&] { return entry_of(name, json); }));
    } else if (!json.is_null()) {
      header.metadata = metadata_of(json);
    }
    // What has been taken is dropped, or the parser would search it again after every entry.
    return false;
  };
  try {
    const Json emptied = Json::parse(text, on_event);
  } catch (const Json::parse_error& error) {
    fail("the header is not valid JSON, at its byte ", error.byte);
  } catch (const Json::out_of_range&) {
    fail("the header has a number that is too large");
  }
  return header;
}

// The tensors must fill the data without holes or overlaps, so the file's size bounds their sum.
void check_extents(const std::vector<Entry>& entries, Index data_bytes) {
  std::multimap<Extent, const Entry*> in_order;
  for (const Entry& entry : entries) in_order.emplace(entry.extent, &entry);
  Index end = 0;
  for (const auto& [extent, entry] : in_order) {
    if (extent.begin != end) {
      fail(place_of(entry->name), ": its data ",
           extent.begin < end ? "overlaps another's" : "comes after a hole");
    }
    end = extent.end;
    if (end > data_bytes) fail(place_of(entry->name), ": the file ends within its data");
  }
  if (end < data_bytes) fail("there is more data than the header announces");
}

Header read_header(InputFile& file) {
  const auto length = file.read_value<std::uint64_t>("header");
  if (length > kLongestHeader)
    fail("not a safetensors file, which starts with its header's length");
  Header header = parse_header(file.read_text(static_cast<Index>(length), "header"));
  check_extents(header.entries, file.remaining());
  return header;
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(excerpt(text), " is not UTF-8, which safetensors demands");
  }
}

std::string shape_text(const NamedMatrix& entry, const Dimensions& dimensions) {
  const auto given = dimensions.find(entry.name);
  if (given == dimensions.end()) return join(entry.matrix.rows(), ",", entry.matrix.cols());
  std::string text;
  Index count = 1;
  for (const Index size : given->second) {
    text += join(text.empty() ? "" : ",", size);
    count = size_product(count, size);
  }
  if (count != entry.matrix.size()) {
    fail(place_of(entry.name), ": a ", entry.matrix.shape(), " matrix cannot have the shape {",
         text, "}");
  }
  return text;
}

}  // namespace

Tensors load_safetensors(const std::string& path, WantedDType wanted) {
  InputFile file(path);
  Header header = read_header(file);
  const Index data_start = file.position();
  Tensors tensors{{}, std::move(header.metadata)};
  for (const Entry& entry : header.entries) {
    file.seek(data_start + entry.extent.begin);
    const auto read = [&] { return read_matrix(file, entry.shape, entry.stored, wanted); };
    tensors.entries.push_back({entry.name, at_place(place_of(entry.name), read)});
  }
  return tensors;
}

void save_safetensors(const std::string& path, const Tensors& tensors,
                      const Dimensions& dimensions) {
  // The data of 8-byte elements comes first, so that readers that map the file find all aligned.
  const auto is_wide = [](const Matrix& matrix) { return element_size(matrix.dtype()) == 8; };
  Index next_wide = 0;
  Index next_narrow = 0;
  for (const auto& [name, matrix] : tensors.entries) {
    if (is_wide(matrix)) next_narrow += matrix.size() * 8;
  }

  std::string members;
  for (const auto& [key, value] : tensors.metadata) {
    members += join(members.empty() ? "" : ",", json_string(key), ":", json_string(value));
  }
  if (!members.empty()) members = join("\"", kMetadataKey, "\":{", members, "}");
  for (const NamedMatrix& entry : tensors.entries) {
    if (entry.name == kMetadataKey) fail("the name ", kMetadataKey, " is reserved");
    const DType dtype = entry.matrix.dtype();
    Index& next = is_wide(entry.matrix) ? next_wide : next_narrow;
    const Index begin = std::exchange(next, next + entry.matrix.size() * element_size(dtype));
    members += join(members.empty() ? "" : ",", json_string(entry.name), R"(:{"dtype":")",
                    type_name(dtype), R"(","shape":[)", shape_text(entry, dimensions),
                    R"(],"data_offsets":[)", begin, ",", next, "]}");
  }
  std::string header = join("{", members, "}");
  header.resize(round_up(std::ssize(header), 8), ' ');
  if (header.size() > kLongestHeader) fail("the header would exceed the format's 100 MB");

  OutputFile file(path);
  file.write_value<std::uint64_t>(header.size());
  file.write(header);
  for (const bool wide : {true, false}) {
    for (const auto& [name, matrix] : tensors.entries) {
      if (is_wide(matrix) == wide) file.write_elements(matrix);
    }
  }
  file.commit();
}

}  // namespace lumat::io
