#include "tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <vector>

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

int combining_class(char32_t character) {
  const int value = utf8proc_get_property(character)->combining_class;
  return value != 0 && find_in(kUnnormalizedInUnicode9, character) ? 0 : value;
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
void order_marks(std::u32string& text) {
  const auto is_mark = [](char32_t character) { return combining_class(character) != 0; };
  for (auto last = text.begin(); last != text.end();) {
    const auto first = std::find_if(last, text.end(), is_mark);
    last = std::find_if_not(first, text.end(), is_mark);
    if (last - first > 1) std::ranges::stable_sort(first, last, {}, combining_class);
  }
}

}  // namespace

bool is_space(char32_t character) {
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         category(character)[0] == 'Z';
}

bool is_letter(char32_t character) {
  return category(character)[0] == 'L' || find_in(kLettersOfUnicode16, character);
}

bool is_number(char32_t character) {
  return category(character)[0] == 'N' || find_in(kNumbersOfUnicode16, character);
}

bool is_numeric(char32_t character) {
  return is_number(character) || find_in(kNumbersOfUnicode17, character);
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

std::u32string lowercased(std::u32string_view text) {
  std::u32string result;
  for (const char32_t character : text) {
    if (character == U'İ') {
      result += U"i\u0307";
    } else if (const Capitals* capitals = find_in(kCapitalsOfUnicode17, character)) {
      result += static_cast<char32_t>(capitals->first_lowercase + (character - capitals->first));
    } else {
      result += static_cast<char32_t>(utf8proc_tolower(character));
    }
  }
  return result;
}

std::u32string decomposed(std::u32string_view text, bool compatibility) {
  constexpr int kMostParts = 18;  // of U+FDFA; Unicode promises that none will have more
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0));
  std::u32string result;
  for (const char32_t character : text) {
    if (character < 0x80 || find_in(kUnnormalizedInUnicode9, character)) {
      result += character;
      continue;
    }
    utf8proc_int32_t parts[kMostParts];
    const auto count = utf8proc_decompose_char(character, parts, kMostParts, options, nullptr);
    result.append(parts, parts + count);
  }
  order_marks(result);
  return result;
}

std::u32string composed(std::u32string_view text) {
  constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  constexpr char32_t kSwallowedVowel = 0x11A7;  // utf8proc drops it after a Hangul syllable
  std::u32string result;
  std::vector<utf8proc_int32_t> run;
  const auto compose_run = [&] {
    const auto count = utf8proc_normalize_utf32(run.data(), std::ssize(run), kOptions);
    result.append(run.begin(), run.begin() + count);
    run.clear();
  };
  for (const char32_t character : text) {
    if (character == kSwallowedVowel || find_in(kUnnormalizedInUnicode9, character)) {
      compose_run();
      result += character;
    } else {
      run.push_back(character);
    }
  }
  compose_run();
  return result;
}

}  // namespace lumat::tokenizer
