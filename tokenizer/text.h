// A text on its way through the stages. Each byte remembers where in the caller's text it came
// from, which gives the tokens their offsets.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

struct Origin {
  std::uint32_t position : 31;  // of a character's first byte in the caller's text
  std::uint32_t is_start : 1;   // whether nothing comes before that character
};

// Valid UTF-8, with an origin for each byte.
struct TextView {
  std::string_view bytes;
  const Origin* origins;

  std::size_t size() const { return bytes.size(); }
  TextView slice(std::size_t begin, std::size_t end) const {
    return {bytes.substr(begin, end - begin), origins + begin};
  }
};

using TextSink = std::function<void(TextView)>;

// Calls `visit` with each character, and the positions where it begins and ends.
template <class Visit>
void for_each_character(std::string_view bytes, const Visit& visit) {
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::size_t begin = bytes.size() - rest.size();
    const char32_t character = take_character(rest);
    visit(character, begin, bytes.size() - rest.size());
  }
}

class Text {
 public:
  Text() = default;

  // The caller's text, with U+FFFD for what is not UTF-8.
  explicit Text(std::string_view bytes, bool is_start = true) {
    reserve(bytes.size());
    for_each_character(bytes, [&](char32_t character, std::uint32_t begin, std::size_t) {
      append(character, {begin, is_start && begin == 0});
    });
  }

  void append(char32_t character, Origin origin) {
    append_character(bytes_, character);
    while (origins_.size() < bytes_.size()) origins_.push_back(origin);
  }

  void reserve(std::size_t bytes) { origins_.reserve(bytes); }

  TextView view() const { return {bytes_, origins_.data()}; }

 private:
  std::string bytes_;
  std::vector<Origin> origins_;
};

}  // namespace lumat::tokenizer
