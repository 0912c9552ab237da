#include "matrix/io/nerv/metadata.h"

#include "matrix/io/number_text.h"

namespace lumat::io {
namespace {

constexpr std::string_view kWordEnds = " \t\r,;=[]{}\"'";
constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
constexpr std::string_view kEscapes = "abfnrtv\\\"'";
constexpr std::string_view kEscaped = "\a\b\f\n\r\t\v\\\"'";

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  LuaTable whole_table() {
    expect('{');
    LuaTable table = rest_of_table();
    if (!trimmed(rest_).empty()) reject("nothing more");
    return table;
  }

 private:
  [[noreturn]] void reject(std::string_view expected) const {
    fail("the metadata must be a table of plain values; expected ", expected, " at ",
         excerpt(rest_));
  }

  bool skip(char letter) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char letter) {
    if (!skip(letter)) reject({&letter, 1});
  }

  LuaTable rest_of_table() {
    LuaTable table;
    double position = 0;
    while (!skip('}')) {
      std::optional<LuaValue> key = given_key();
      if (!key) key = ++position;
      table.push_back({*std::move(key), value()});
      if (!skip(',') && !skip(';') && !rest_.starts_with('}')) reject(", or }");
    }
    return table;
  }

  std::optional<LuaValue> given_key() {
    if (skip('[')) {
      LuaValue key = value();
      const auto* number = std::get_if<double>(&key);
      if (number != nullptr && std::isnan(*number)) reject("a key other than nan");
      expect(']');
      expect('=');
      return key;
    }
    const std::string_view start = rest_;
    const std::string_view name = rest_.substr(0, rest_.find_first_not_of(kNameLetters));
    rest_.remove_prefix(name.size());
    if (!name.empty() && skip('=')) return std::string(name);
    rest_ = start;
    return std::nullopt;
  }

  LuaValue value() {
    if (skip('{')) return rest_of_table();
    for (const char quote : {'"', '\''}) {
      if (skip(quote)) return rest_of_string(quote);
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(kWordEnds));
    const std::optional<double> number = parse_number<double>(word);
    if (!number && word != "true" && word != "false") reject("a string, number, boolean or table");
    rest_.remove_prefix(word.size());
    return number ? LuaValue(*number) : LuaValue(word == "true");
  }

  std::string rest_of_string(char quote) {
    std::string text;
    for (;;) {
      if (rest_.empty()) reject("the end of the string");
      const char letter = rest_.front();
      rest_.remove_prefix(1);
      if (letter == quote) return text;
      text += letter == '\\' ? escaped() : letter;
    }
  }

  char escaped() {
    const std::size_t named = rest_.empty() ? kEscapes.npos : kEscapes.find(rest_.front());
    if (named != kEscapes.npos) {
      rest_.remove_prefix(1);
      return kEscaped[named];
    }
    const std::string_view digits = rest_.substr(0, 3);
    unsigned char code = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code);
    if (error != std::errc()) reject("one of Lua's escapes after the backslash");
    rest_.remove_prefix(end - digits.begin());
    return static_cast<char>(code);
  }

  std::string_view rest_;
};

}  // namespace

LuaTable parse_lua_table(std::string_view text) { return Parser(text).whole_table(); }

}  // namespace lumat::io
