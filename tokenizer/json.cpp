#include "tokenizer/json.h"

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

Json::Kind Json::kind() const {
  if (value_->is_boolean()) return Kind::boolean;
  if (value_->is_number()) return Kind::number;
  if (value_->is_string()) return Kind::string;
  if (value_->is_array()) return Kind::list;
  return value_->is_object() ? Kind::object : Kind::null;
}

void Json::require(bool holds, std::string_view what) const {
  if (!holds) fail("expected ", what, key_.empty() ? "" : " under " + excerpt(key_));
}

bool Json::boolean() const {
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double Json::number() const {
  require(value_->is_number(), "a number");
  return value_->get<double>();
}

int Json::whole_number() const {
  require(value_->is_number_unsigned() && number() < INT_MAX, "a whole number from 0 to 2^31 - 2");
  return value_->get<int>();
}

std::string_view Json::string() const {
  require(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

std::vector<Json> Json::list() const {
  require(value_->is_array(), "a list");
  std::vector<Json> items;
  items.reserve(value_->size());
  for (const auto& item : *value_) items.emplace_back(item, key_);
  return items;
}

std::vector<Json> Json::members() const {
  require(value_->is_object(), "an object");
  std::vector<Json> members;
  members.reserve(value_->size());
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    members.emplace_back(*member, member.key());
  }
  return members;
}

Json Json::operator[](std::string_view key) const {
  static const nlohmann::json null;
  require(value_->is_object(), "an object");
  const auto member = value_->find(key);
  return {member == value_->end() ? null : *member, key};
}

JsonDocument::JsonDocument(std::string_view text) {
  if (text.find('\0') != text.npos) fail("there are zero bytes; JSON must be saved as UTF-8");
  // A value takes far more memory than its text. Each but the first follows one of these.
  constexpr std::ptrdiff_t kMostValues = 4'000'000;
  const auto starts_value = [](char byte) { return byte == ',' || byte == '[' || byte == '{'; };
  if (std::ranges::count_if(text, starts_value) > kMostValues) {
    fail("the JSON has more than ", kMostValues, " commas and opening brackets");
  }
  try {
    root_ = std::make_unique<nlohmann::json>(nlohmann::json::parse(text));
  } catch (const nlohmann::json::parse_error& error) {
    if (error.byte > text.size()) fail("the JSON ends too early");
    const auto line = 1 + std::count(text.begin(), text.begin() + error.byte - 1, '\n');
    fail("not valid JSON in UTF-8, at line ", line, " (byte ", error.byte, ")");
  } catch (const nlohmann::json::out_of_range&) {
    fail("the JSON has a number that is too large");
  }
}

JsonDocument::~JsonDocument() = default;

std::string JsonDocument::updated_by(const JsonDocument& changes) const {
  nlohmann::json updated = *root_;
  updated.update(*changes.root_);
  return updated.dump(2) + "\n";
}

std::string json_string(std::string_view text) { return nlohmann::json(valid_utf8(text)).dump(); }

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return json_string(join(text.substr(0, kLongest), text.size() > kLongest ? "..." : ""));
}

}  // namespace lumat::tokenizer
