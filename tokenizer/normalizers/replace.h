// The normalizer Replace, for a string or for runs of spaces.
#pragma once

#include <algorithm>

#include "tokenizer/normalizers/characters.h"
#include "tokenizer/steps.h"

namespace lumat::tokenizer {

class Replace {
 public:
  explicit Replace(const Json& json) : content_(to_characters(short_string(json["content"]))) {
    takes_more_spaces_ = json["pattern"]["Regex"].string_or("") == " {2,}";
    pattern_ = takes_more_spaces_ ? U"  " : to_characters(string_pattern_of(json));
  }

  void operator()(Characters& text) const {
    Characters result;
    result.reserve(text.size());
    for (std::span<const Character> rest = text; !rest.empty();) {
      const std::size_t length = length_of_match(rest);
      if (length == 0) {
        result.push_back(rest[0]);
      } else {
        for (const char32_t code : content_) result.push_back({code, rest[length - 1].origin});
      }
      rest = rest.subspan(std::max<std::size_t>(length, 1));
    }
    text = std::move(result);
  }

 private:
  std::size_t length_of_match(std::span<const Character> text) const {
    std::size_t length = pattern_.size();
    if (length > text.size()) return 0;
    if (!std::ranges::equal(text.first(length), pattern_, {}, &Character::code)) return 0;
    while (takes_more_spaces_ && length < text.size() && text[length].code == ' ') ++length;
    return length;
  }

  std::u32string pattern_;
  std::u32string content_;
  bool takes_more_spaces_;
};

}  // namespace lumat::tokenizer
