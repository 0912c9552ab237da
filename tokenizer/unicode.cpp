#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <string_view>

#include "tokenizer/unicode_versions.h"

namespace lumat::tokenizer {
namespace {

// The entry of a sorted table that holds the character, or null.
template <class Entry, std::size_t kCount>
const Entry* find_in(const Entry (&table)[kCount], char32_t character) {
  for (const Entry& entry : table) {
    if (character < entry.first) break;
    if (character <= entry.last) return &entry;
  }
  return nullptr;
}

std::string_view category(char32_t character) { return {utf8proc_category_string(character), 2}; }

std::string_view category_in_unicode8(char32_t character) {
  if (character == 0x166D || character == 0x111C9) return "Po";
  if (character == 0x1734) return "Mn";
  return find_in(kUnclassifiedInUnicode8, character) ? "Cn" : category(character);
}

// No character below this one is a combining mark, or the second of a composition.
constexpr char32_t kFirstMark = 0x300;

}  // namespace

bool is_space(char32_t character) {
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         category(character)[0] == 'Z';
}

PatternClass pattern_class(char32_t character) {
  const std::string_view kind = category(character);
  if (kind == "Lu" || kind == "Lt") return PatternClass::uppercase;
  if (kind == "Ll") return PatternClass::lowercase;
  if (kind[0] == 'L') return PatternClass::other_letter;
  if (kind[0] == 'M') return PatternClass::mark;
  if (kind[0] == 'N') return PatternClass::number;
  if (kind != "Cn") return PatternClass::other;
  if (find_in(kUppercaseOfUnicode16, character)) return PatternClass::uppercase;
  if (find_in(kLowercaseOfUnicode16, character)) return PatternClass::lowercase;
  if (find_in(kOtherLettersOfUnicode16, character)) return PatternClass::other_letter;
  if (find_in(kMarksOfUnicode16, character)) return PatternClass::mark;
  return find_in(kNumbersOfUnicode16, character) ? PatternClass::number : PatternClass::other;
}

bool is_numeric(char32_t character) {
  return pattern_class(character) == PatternClass::number ||
         find_in(kNumbersOfUnicode17, character);
}

bool is_punctuation(char32_t character) {
  const char kind = category_in_unicode8(character)[0];
  return kind == 'P' || (kind == 'S' && character < 0x80);
}

bool is_control(char32_t character) {
  if (character == '\t' || character == '\n' || character == '\r') return false;
  const std::string_view kind = category_in_unicode8(character);
  return kind == "Cc" || kind == "Cf" || kind == "Co";
}

bool is_accent(char32_t character) { return category_in_unicode8(character) == "Mn"; }

bool is_chinese(char32_t character) {
  static constexpr Range kIdeographs[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return find_in(kIdeographs, character);
}

char32_t lowercase_of(char32_t character) {
  const Capitals* capitals = find_in(kCapitalsOfUnicode17, character);
  return capitals ? capitals->first_lowercase + (character - capitals->first)
                  : utf8proc_tolower(character);
}

int combining_class(char32_t character) {
  const int value = character < kFirstMark ? 0 : utf8proc_get_property(character)->combining_class;
  return value != 0 && find_in(kUnnormalizedInUnicode9, character) ? 0 : value;
}

std::u32string decomposition(char32_t character, bool compatibility) {
  constexpr int kMostParts = 18;  // of U+FDFA; Unicode promises that none will have more
  if (character < 0x80 || find_in(kUnnormalizedInUnicode9, character)) return {character};
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  utf8proc_int32_t parts[kMostParts];
  return {parts, parts + utf8proc_decompose_char(character, parts, kMostParts, options, nullptr)};
}

std::optional<char32_t> composition(char32_t starter, char32_t next) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  constexpr char32_t kSwallowedVowel = 0x11A7;  // utf8proc drops it after a Hangul syllable
  if (next < kFirstMark || next == kSwallowedVowel) return std::nullopt;
  utf8proc_int32_t pair[] = {static_cast<int>(starter), static_cast<int>(next)};
  if (utf8proc_normalize_utf32(pair, 2, kOptions) != 1) return std::nullopt;
  return find_in(kUnnormalizedInUnicode9, pair[0]) ? std::nullopt : std::optional(pair[0]);
}

bool breaks_grapheme(char32_t before, char32_t after, std::int32_t& state) {
  const auto old = [](char32_t character) {
    const bool is_new =
        find_in(kMarksOfUnicode16, character) || find_in(kMarksOfUnicode17, character);
    return is_new ? kFirstMark : character;
  };
  return utf8proc_grapheme_break_stateful(old(before), old(after), &state);
}

}  // namespace lumat::tokenizer
