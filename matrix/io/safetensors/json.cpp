#include "matrix/io/safetensors/json.h"

#include <nlohmann/json.hpp>
#include <set>

namespace lumat::io {
namespace {

using Json = nlohmann::json;
using Event = Json::parse_event_t;

constexpr int kDeepestNesting = 8;
constexpr std::string_view kMetadataKey = "__metadata__";

constexpr std::pair<std::string_view, Stored> kTypes[] = {{"F64", {Kind::real, 8}},
                                                          {"F32", {Kind::real, 4}},
                                                          {"F16", {Kind::real, 2}},
                                                          {"BF16", {Kind::bfloat16, 2}},
                                                          {"F8_E4M3", {Kind::float8_e4m3, 1}},
                                                          {"F8_E5M2", {Kind::float8_e5m2, 1}},
                                                          {"I64", {Kind::signed_int, 8}},
                                                          {"I32", {Kind::signed_int, 4}},
                                                          {"I16", {Kind::signed_int, 2}},
                                                          {"I8", {Kind::signed_int, 1}},
                                                          {"U64", {Kind::unsigned_int, 8}},
                                                          {"U32", {Kind::unsigned_int, 4}},
                                                          {"U16", {Kind::unsigned_int, 2}},
                                                          {"U8", {Kind::unsigned_int, 1}},
                                                          {"BOOL", {Kind::boolean, 1}}};

// Parses a JSON object, and shows each part to `on_event`, which returns whether to keep it for
// the enclosing part. A finished Json would have lost the keys' order, and any repeated key.
void visit_object(const std::string& text, const char* what,
                  const Json::parser_callback_t& on_event) {
  const auto checked = [&](int depth, Event event, Json& json) {
    if (depth > kDeepestNesting) fail("the ", what, " is nested too deeply");
    if (depth == 0 && event != Event::object_start && event != Event::object_end) {
      fail("the ", what, " must be a JSON object");
    }
    return on_event(depth, event, json);
  };
  try {
    const Json emptied = Json::parse(text, checked);
  } catch (const Json::parse_error& error) {
    fail("the ", what, " is not valid JSON, at its byte ", error.byte);
  } catch (const Json::out_of_range&) {
    fail("the ", what, " has a number that is too large");
  }
}

bool opens(Event event) { return event == Event::object_start || event == Event::array_start; }

Stored stored_of(const Json& entry) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) fail("dtype must be a string");
  const auto& text = dtype->get_ref<const std::string&>();
  for (const auto& [name, stored] : kTypes) {
    if (name == text) return stored;
  }
  fail("the element type ", excerpt(text),
       " is none of F16, BF16, F32, F64, the integers and BOOL, nor F8_E4M3 or F8_E5M2");
}

std::string_view type_name(Stored stored) {
  const auto matches = [&](const auto& type) { return type.second == stored; };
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

SafetensorsHeader::Entry entry_of(const std::string& name, const Json& json) {
  const TensorType type{stored_of(json), sizes_at(json, "shape")};
  const Shape shape = flattened(type.dimensions);
  const std::vector<Index> offsets = sizes_at(json, "data_offsets");
  if (offsets.size() != 2) fail("data_offsets must be a start and an end");
  const Index bytes = size_product(shape.rows, shape.cols) * type.stored.bytes;
  if (offsets[1] - offsets[0] != bytes) {
    fail("its ", shape, " elements take ", bytes, " bytes, but its data_offsets are ", offsets[0],
         " and ", offsets[1]);
  }
  return {name, type, {offsets[0], offsets[1]}};
}

Metadata metadata_of(const Json& json) {
  const auto is_string = [](const Json& value) { return value.is_string(); };
  if (!json.is_object() || !std::all_of(json.begin(), json.end(), is_string)) {
    fail(kMetadataKey, " must map strings to strings");
  }
  return json.get<Metadata>();
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(excerpt(text), " is not UTF-8, which safetensors demands");
  }
}

}  // namespace

SafetensorsHeader parse_safetensors_header(const std::string& text) {
  SafetensorsHeader header;
  std::set<std::string> names;
  std::string name;
  visit_object(text, "header", [&](int depth, Event event, const Json& json) {
    if (depth != 1 || opens(event)) return true;
    if (event == Event::key) {
      name = json.get<std::string>();
      if (!names.insert(name).second) fail("the name ", excerpt(name), " occurs twice");
      return true;
    }
    if (name != kMetadataKey) {
      header.entries.push_back(at_place(entry_place(name), [&] { return entry_of(name, json); }));
    } else if (!json.is_null()) {
      header.metadata = metadata_of(json);
    }
    // What has been taken is dropped, or the parser would search it again after every entry.
    return false;
  });
  return header;
}

std::string safetensors_header_text(const SafetensorsHeader& header) {
  std::string members;
  for (const auto& [key, value] : header.metadata) {
    members += join(members.empty() ? "" : ",", json_string(key), ":", json_string(value));
  }
  if (!members.empty()) members = join("\"", kMetadataKey, "\":{", members, "}");
  for (const auto& [name, type, extent] : header.entries) {
    if (name == kMetadataKey) fail("the name ", kMetadataKey, " is reserved");
    members += join(members.empty() ? "" : ",", json_string(name), R"(:{"dtype":")",
                    type_name(type.stored), R"(","shape":[)", sizes_text(type.dimensions, ","),
                    R"(],"data_offsets":[)", extent.begin, ",", extent.end, "]}");
  }
  return join("{", members, "}");
}

// {"metadata": {...}, "weight_map": {"a tensor's name": "its shard's name", ...}}
std::vector<ShardIndexEntry> parse_shard_index(const std::string& text) {
  constexpr std::string_view kNeedsMap =
      "the index must have a weight_map from the names of tensors to the names of files";
  std::vector<ShardIndexEntry> entries;
  bool is_in_map = false;
  bool has_map = false;
  visit_object(text, "index", [&](int depth, Event event, const Json& json) {
    if (depth == 1 && event == Event::key) {
      is_in_map = json == "weight_map";
    } else if (is_in_map && depth == 1) {
      has_map = event == Event::object_start || event == Event::object_end;
      if (!has_map) fail(kNeedsMap);
    } else if (is_in_map && depth == 2 && event == Event::key) {
      entries.push_back({json.get<std::string>()});
    } else if (is_in_map && depth == 2) {
      if (!json.is_string()) fail(kNeedsMap);
      entries.back().shard = json.get<std::string>();
    }
    return event == Event::key || opens(event);
  });
  if (!has_map) fail(kNeedsMap);
  return entries;
}

}  // namespace lumat::io
