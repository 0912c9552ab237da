// The steps of BERT's normalizer.
#pragma once

#include "tokenizer/normalizers/normal_forms.h"

namespace lumat::tokenizer {

inline void clean_text(Characters& text) {
  std::erase_if(text, [](const Character& character) {
    return character.code == kReplacement || is_control(character.code);
  });
  for (Character& character : text) {
    if (is_space(character.code)) character.code = ' ';
  }
}

inline void set_chinese_apart(Characters& text) {
  Characters result;
  result.reserve(text.size());
  for (const Character& character : text) {
    if (is_chinese(character.code)) {
      const Character space{' ', character.origin};
      result.insert(result.end(), {space, character, space});
    } else {
      result.push_back(character);
    }
  }
  text = std::move(result);
}

inline void strip_accents(Characters& text) {
  text = aligned(decomposed(text, false), text);
  std::erase_if(text, [](const Character& character) { return is_accent(character.code); });
}

inline void lowercase(Characters& text) {
  constexpr char32_t kDotAbove = 0x307;
  Characters result;
  result.reserve(text.size());
  for (const auto& [code, origin] : text) {
    result.push_back({lowercase_of(code), origin});
    if (code == U'İ') result.push_back({kDotAbove, origin});
  }
  text = std::move(result);
}

}  // namespace lumat::tokenizer
