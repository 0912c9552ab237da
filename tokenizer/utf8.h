// Between UTF-8 and code points.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace lumat::tokenizer {

inline constexpr char32_t kReplacement = 0xFFFD;

// Removes the first character from a text that is not empty. Bytes that are no character give
// U+FFFD, once for each maximal subpart, which is Unicode's advice and Python's practice.
inline char32_t take_character(std::string_view& text) {
  const char32_t lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kReplacement;
  int remaining = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  char32_t character = lead & (0x3F >> remaining);
  // The range of the second byte excludes overlong forms, surrogates and all beyond U+10FFFF.
  char32_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  char32_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (; remaining > 0; --remaining, lowest = 0x80, highest = 0xBF) {
    const char32_t byte = text.empty() ? 0 : static_cast<unsigned char>(text.front());
    if (byte < lowest || byte > highest) return kReplacement;
    character = character << 6 | (byte & 0x3F);
    text.remove_prefix(1);
  }
  return character;
}

inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

inline std::size_t count_characters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

inline std::size_t end_of_character(std::string_view text, std::size_t begin) {
  std::string_view rest = text.substr(begin);
  take_character(rest);
  return text.size() - rest.size();
}

inline void append_character(std::string& text, char32_t character) {
  constexpr char32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  int remaining = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  text += static_cast<char>(kLeads[remaining] | character >> 6 * remaining);
  while (remaining-- > 0) text += static_cast<char>(0x80 | (character >> 6 * remaining & 0x3F));
}

inline std::u32string to_characters(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) characters += take_character(text);
  return characters;
}

inline std::string to_utf8(std::u32string_view characters) {
  std::string text;
  for (const char32_t character : characters) append_character(text, character);
  return text;
}

inline void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

inline std::string valid_utf8(std::string_view bytes) { return to_utf8(to_characters(bytes)); }

inline bool is_utf8(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view before = rest;
    if (take_character(rest) == kReplacement && !before.starts_with("\uFFFD")) return false;
  }
  return true;
}

}  // namespace lumat::tokenizer
