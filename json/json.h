// JSON values in 16 bytes each. nlohmann's own tree takes several times the memory and the time,
// which matters for a vocabulary.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

#include "kernels/error.h"

namespace lumat {

struct JsonValue {
  enum class Kind { null, boolean, number, string, list, object };

  Kind kind = Kind::null;
  std::uint32_t size = 0;  // of `text` or `items`
  union {
    double number = 0;  // also of a boolean
    const char* text;
    const JsonValue* items;  // an object's keys and values alternate
  };
};

// A view of a value in a JsonDocument. Reading it as another kind is an error that names its key.
class Json {
 public:
  using Kind = JsonValue::Kind;

  Json(const JsonValue& value, std::string_view key) : value_(&value), key_(key) {}

  Kind kind() const { return value_->kind; }
  bool is_null() const { return kind() == Kind::null; }

  bool boolean() const;
  bool boolean_or(bool if_null) const { return is_null() ? if_null : boolean(); }
  double number() const;
  int whole_number() const;
  std::string_view string() const;
  std::string_view string_or(std::string_view if_null) const {
    return is_null() ? if_null : string();
  }

  // A list's length, and one of its items.
  std::size_t size() const { return items(Kind::list).size(); }
  Json item(std::size_t index) const { return {items(Kind::list)[index], key_}; }
  std::vector<Json> list() const;

  // An object's members in their order, and one of them, which is null if it is absent.
  std::vector<Json> members() const;
  Json operator[](std::string_view key) const;
  std::string_view key() const { return key_; }

 private:
  void require(bool holds, std::string_view what) const;
  std::span<const JsonValue> items(Kind container) const;

  const JsonValue* value_;
  std::string_view key_;  // an item of a list has the list's
};

class JsonDocument {
 public:
  JsonDocument() = default;
  explicit JsonDocument(std::string_view text);

  Json root() const { return {pending_.front(), {}}; }

  // For building a document. What is added between `open` and `close` becomes one list or object.
  void add(Json::Kind kind, double number = 0) { pending_.push_back({kind, 0, {number}}); }
  void add_string(std::string_view text);
  // Adds a list whose items the caller fills. Their texts must outlive the document.
  std::span<JsonValue> add_list(std::size_t size);
  void open() { starts_.push_back(pending_.size()); }
  void close(Json::Kind container);

 private:
  std::pmr::monotonic_buffer_resource memory_;
  std::vector<JsonValue> pending_;   // the items of the open containers
  std::vector<std::size_t> starts_;  // where those of each begin
};

// The text of an object with another's members in place of its own. Unlike a pass through Lua,
// this keeps nulls, empty lists and the difference between 1 and 1.0.
std::string updated_json(std::string_view text, std::string_view changes);

// Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

// Text from a file as errors show it: quoted, short, and harmless to a terminal.
std::string excerpt(std::string_view text);

}  // namespace lumat
