// SentencePiece's normalizer, which the file carries as a table in base64: the size of a trie, that
// trie as a double array (darts-clone's), and the replacements, each of which ends with a zero.
#pragma once

#include <algorithm>
#include <cstring>

#include "tokenizer/normalizers/characters.h"
#include "tokenizer/steps.h"
#include "tokenizer/unicode.h"

namespace lumat::tokenizer {

class Precompiled {
 public:
  explicit Precompiled(std::string_view charsmap) {
    const std::string table = from_base64(charsmap);
    std::uint32_t trie_bytes = 0;
    std::memcpy(&trie_bytes, table.data(), std::min(sizeof trie_bytes, table.size()));
    if (trie_bytes < sizeof(Unit) || sizeof trie_bytes + trie_bytes > table.size()) {
      fail("the precompiled_charsmap is cut short");
    }
    units_.resize(trie_bytes / sizeof(Unit));
    std::memcpy(units_.data(), &table[sizeof trie_bytes], units_.size() * sizeof(Unit));
    replacements_ = table.substr(sizeof trie_bytes + trie_bytes);
  }

  // As in the tokenizers library, a short grapheme cluster is replaced as a whole, and any other
  // character by character.
  void operator()(Characters& text) const {
    std::vector<Edit> edits;
    edits.reserve(text.size());
    std::size_t removed_at_start = 0;  // the library forgets these, and its later offsets lag
    const auto replace = [&](std::span<const Character> part) {
      const std::optional<std::string_view> replacement = replacement_of(part);
      if (!replacement) return false;
      std::size_t left = part.size();
      for (const char32_t code : to_characters(*replacement)) {
        edits.push_back({code, left > 0});
        left -= left > 0;
      }
      if (edits.empty()) {
        removed_at_start += left;
      } else {
        edits.back().replaced += left;
      }
      return true;
    };
    for (std::span<const Character> rest = text; !rest.empty();) {
      const std::span<const Character> cluster = rest.first(length_of_cluster(rest));
      rest = rest.subspan(cluster.size());
      if (cluster.size() > 1 && replace(cluster)) continue;
      for (const Character& character : cluster) {
        if (!replace({&character, 1})) edits.push_back({character.code, 1});
      }
    }
    if (!edits.empty()) text[removed_at_start].origin.is_start = text[0].origin.is_start;
    text = aligned(edits, std::span(text).subspan(removed_at_start));
  }

 private:
  struct Unit {
    std::uint32_t bits;

    std::uint32_t label() const { return bits & 0x800000FF; }  // that of a value fits no byte
    bool ends_key() const { return (bits & 0x100) != 0; }
    std::uint32_t offset() const { return bits >> 10 << ((bits & 0x200) != 0 ? 8 : 0); }
    std::uint32_t value() const { return bits & 0x7FFFFFFF; }
  };

  static std::string from_base64(std::string_view text) {
    constexpr std::string_view kDigits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string bytes;
    std::uint32_t bits = 0;
    for (int count = 0; const char digit : text.substr(0, text.find('='))) {
      const std::size_t value = kDigits.find(digit);
      if (value == kDigits.npos) fail("the precompiled_charsmap is not base64");
      bits = bits << 6 | value;
      count += 6;
      if (count < 8) continue;
      count -= 8;
      bytes += static_cast<char>(bits >> count);
    }
    return bytes;
  }

  static std::size_t length_of_cluster(std::span<const Character> text) {
    std::size_t length = 1;
    std::int32_t state = 0;
    while (length < text.size() &&
           !breaks_grapheme(text[length - 1].code, text[length].code, state)) {
      ++length;
    }
    return length;
  }

  // That of the shortest key with which the part starts.
  std::optional<std::string_view> replacement_of(std::span<const Character> part) const {
    constexpr std::size_t kLongestPart = 5;
    std::string bytes;
    for (const Character& character : part) append_character(bytes, character.code);
    if (bytes.size() > kLongestPart) return std::nullopt;
    std::size_t at = units_[0].offset();
    for (const unsigned char byte : bytes) {
      at ^= byte;
      if (byte == 0 || at >= units_.size() || units_[at].label() != byte) break;
      const Unit unit = units_[at];
      at ^= unit.offset();
      if (!unit.ends_key() || at >= units_.size()) continue;
      const std::size_t start = std::min<std::size_t>(units_[at].value(), replacements_.size());
      const std::string_view rest = std::string_view(replacements_).substr(start, kLongestString);
      return rest.substr(0, rest.find('\0'));
    }
    return std::nullopt;
  }

  std::vector<Unit> units_;
  std::string replacements_;
};

}  // namespace lumat::tokenizer
