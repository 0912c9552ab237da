// JSON, behind a header that is quick to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "kernels/error.h"

namespace lumat::tokenizer {

// A view of a value in a JsonDocument. Reading it as another kind is an error that names its key.
class Json {
 public:
  enum class Kind { null, boolean, number, string, list, object };

  Json(const nlohmann::json& value, std::string_view key) : value_(&value), key_(key) {}

  Kind kind() const;
  bool is_null() const { return kind() == Kind::null; }

  bool boolean() const;
  bool boolean_or(bool if_null) const { return is_null() ? if_null : boolean(); }
  double number() const;
  int whole_number() const;
  std::string_view string() const;
  std::string_view string_or(std::string_view if_null) const {
    return is_null() ? if_null : string();
  }
  std::vector<Json> list() const;

  // An object's members, and one of them, which is null if it is absent.
  std::vector<Json> members() const;
  Json operator[](std::string_view key) const;
  std::string_view key() const { return key_; }

 private:
  void require(bool holds, std::string_view what) const;

  const nlohmann::json* value_;
  std::string_view key_;  // an item of a list has the list's
};

class JsonDocument {
 public:
  explicit JsonDocument(std::string_view text);
  ~JsonDocument();

  Json root() const { return {*root_, {}}; }

  // The text of this object with the other's members in place of its own. Unlike a pass through
  // Lua, this keeps nulls, empty lists and the difference between 1 and 1.0.
  std::string updated_by(const JsonDocument& changes) const;

 private:
  std::unique_ptr<nlohmann::json> root_;
};

std::string json_string(std::string_view text);

// Text from a file as errors show it: quoted, short, and harmless to a terminal.
std::string excerpt(std::string_view text);

// For a file that is valid, but asks for what lumat does not do.
[[noreturn]] inline void fail_unsupported(std::string_view what, std::string_view name) {
  fail("the ", what, " ", excerpt(name), " is not supported");
}

}  // namespace lumat::tokenizer
