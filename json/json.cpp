#include "json/json.h"

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

namespace lumat {
namespace {

// Takes the parser's events.
class Reader {
 public:
  Reader(JsonDocument& document, std::string_view text) : document_(document), text_(text) {}

  bool null() { return add(Json::Kind::null, 0); }
  bool boolean(bool value) { return add(Json::Kind::boolean, value); }
  bool number_integer(double value) { return add(Json::Kind::number, value); }
  bool number_unsigned(double value) { return add(Json::Kind::number, value); }
  bool number_float(double value, const std::string&) { return add(Json::Kind::number, value); }
  bool binary(const nlohmann::json::binary_t&) { return false; }  // a text has none
  bool key(const std::string& text) { return string(text); }
  bool start_object(std::size_t size) { return start_array(size); }
  bool end_array() { return close(Json::Kind::list); }
  bool end_object() { return close(Json::Kind::object); }

  bool string(const std::string& text) {
    document_.add_string(text);
    return true;
  }

  bool start_array(std::size_t) {
    document_.open();
    return true;
  }

  bool parse_error(std::size_t byte, const std::string&, const nlohmann::json::exception& error) {
    constexpr int kNumberOverflow = 406;
    if (error.id == kNumberOverflow) fail("the JSON has a number that is too large");
    if (byte > text_.size()) fail("the JSON ends too early");
    const auto line = 1 + std::ranges::count(text_.substr(0, byte - 1), '\n');
    fail("not valid JSON in UTF-8, at line ", line, " (byte ", byte, ")");
  }

 private:
  bool add(Json::Kind kind, double number) {
    document_.add(kind, number);
    return true;
  }

  bool close(Json::Kind container) {
    document_.close(container);
    return true;
  }

  JsonDocument& document_;
  std::string_view text_;
};

template <class T>
const T* copy_into(std::pmr::memory_resource& memory, std::span<const T> items) {
  T* copy = std::pmr::polymorphic_allocator<T>(&memory).allocate(items.size());
  std::uninitialized_copy(items.begin(), items.end(), copy);
  return copy;
}

}  // namespace

void Json::require(bool holds, std::string_view what) const {
  if (!holds) fail("expected ", what, key_.empty() ? "" : " under " + excerpt(key_));
}

bool Json::boolean() const {
  require(kind() == Kind::boolean, "true or false");
  return value_->number != 0;
}

double Json::number() const {
  require(kind() == Kind::number, "a number");
  return value_->number;
}

int Json::whole_number() const {
  const double value = kind() == Kind::number ? value_->number : -1;
  require(value >= 0 && value < INT_MAX && value == std::trunc(value),
          "a whole number from 0 to 2^31 - 2");
  return static_cast<int>(value);
}

std::string_view Json::string() const {
  require(kind() == Kind::string, "a string");
  return {value_->text, value_->size};
}

// Lua cannot tell an empty list from an empty object, so either passes for the other.
std::span<const JsonValue> Json::items(Kind container) const {
  const bool is_empty = (kind() == Kind::list || kind() == Kind::object) && value_->size == 0;
  require(kind() == container || is_empty, container == Kind::list ? "a list" : "an object");
  return {value_->items, value_->size};
}

std::vector<Json> Json::list() const {
  std::vector<Json> list;
  list.reserve(size());
  for (const JsonValue& item : items(Kind::list)) list.emplace_back(item, key_);
  return list;
}

std::vector<Json> Json::members() const {
  const std::span<const JsonValue> pairs = items(Kind::object);
  std::vector<Json> members;
  members.reserve(pairs.size() / 2);
  for (std::size_t at = 0; at < pairs.size(); at += 2) {
    members.emplace_back(pairs[at + 1], Json(pairs[at], key_).string());
  }
  return members;
}

// Of two members with the same key, the later one counts.
Json Json::operator[](std::string_view key) const {
  static constexpr JsonValue kNull;
  const std::span<const JsonValue> pairs = items(Kind::object);
  for (std::size_t end = pairs.size(); end > 0; end -= 2) {
    if (Json(pairs[end - 2], key_).string() == key) return {pairs[end - 1], key};
  }
  return {kNull, key};
}

JsonDocument::JsonDocument(std::string_view text) {
  if (text.find('\0') != text.npos) fail("there are zero bytes; JSON must be saved as UTF-8");
  // A value takes far more memory than its text. Each but the first follows one of these.
  constexpr std::ptrdiff_t kMostValues = 4'000'000;
  const auto starts_value = [](char byte) { return byte == ',' || byte == '[' || byte == '{'; };
  if (std::ranges::count_if(text, starts_value) > kMostValues) {
    fail("the JSON has more than ", kMostValues, " commas and opening brackets");
  }
  Reader reader(*this, text);
  nlohmann::json::sax_parse(text, &reader);
}

void JsonDocument::add_string(std::string_view text) {
  pending_.push_back({Json::Kind::string, static_cast<std::uint32_t>(text.size())});
  pending_.back().text = copy_into<char>(memory_, text);
}

std::span<JsonValue> JsonDocument::add_list(std::size_t size) {
  JsonValue* items = std::pmr::polymorphic_allocator<JsonValue>(&memory_).allocate(size);
  std::uninitialized_default_construct_n(items, size);
  pending_.push_back({Json::Kind::list, static_cast<std::uint32_t>(size)});
  pending_.back().items = items;
  return {items, size};
}

void JsonDocument::close(Json::Kind container) {
  const std::span<const JsonValue> items = std::span(pending_).subspan(starts_.back());
  JsonValue value{container, static_cast<std::uint32_t>(items.size())};
  value.items = copy_into(memory_, items);
  pending_.resize(starts_.back());
  pending_.push_back(value);
  starts_.pop_back();
}

std::string updated_json(std::string_view text, std::string_view changes) {
  JsonDocument(text).root().members();  // for its errors, which are clearer than nlohmann's
  nlohmann::json updated = nlohmann::json::parse(text);
  updated.update(nlohmann::json::parse(changes));
  return updated.dump(2) + "\n";
}

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return json_string(join(text.substr(0, kLongest), text.size() > kLongest ? "..." : ""));
}

}  // namespace lumat
