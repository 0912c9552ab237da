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

inline std::string spell_bytes(std::string_view bytes) {
  std::string token;
  for (const unsigned char byte : bytes) append_character(token, kByteAlphabet[byte]);
  return token;
}

// A token that has other characters stands for itself.
inline std::string bytes_spelled_by(std::string_view token) {
  const std::u32string_view alphabet(kByteAlphabet.data(), kByteAlphabet.size());
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const std::size_t byte = alphabet.find(take_character(rest));
    if (byte == alphabet.npos) return std::string(token);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace lumat::tokenizer
