// A byte-level vocabulary spells each byte as a visible character: as itself if Latin-1 prints it,
// and otherwise as the next free one from U+0100. So a space is Ġ.
#pragma once

#include <array>

#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

inline constexpr std::array<char32_t, 256> kByteAlphabet = [] {
  std::array<char32_t, 256> alphabet{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    alphabet[byte] = prints ? byte : next++;
  }
  return alphabet;
}();

inline constexpr char32_t kByteAlphabetEnd = std::ranges::max(kByteAlphabet) + 1;

// A token that has other characters stands for itself.
inline std::string bytes_spelled_by(std::string_view token) {
  static constexpr auto kBytes = [] {
    std::array<unsigned char, kByteAlphabetEnd> bytes{};
    for (int byte = 0; byte < 256; ++byte) bytes[kByteAlphabet[byte]] = byte;
    return bytes;
  }();
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const char32_t character = take_character(rest);
    const unsigned char byte = character < kByteAlphabetEnd ? kBytes[character] : 0;
    if (kByteAlphabet[byte] != character) return std::string(token);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace lumat::tokenizer
