// A character in another case, for chat templates. As in Python, it may become several.
#pragma once

#include <utf8proc.h>

#include <string>

namespace lumat::tokenizer {

struct LetterCases {
  std::u32string lower, upper, title;
};

inline LetterCases cases_of(char32_t character) {
  constexpr char32_t kSharpS = 0xDF, kDottedI = 0x130;
  constexpr int kLongestFolding = 3;
  const auto as_text = [](utf8proc_int32_t one) { return std::u32string(1, one); };
  const auto code = static_cast<utf8proc_int32_t>(character);
  LetterCases cases{as_text(utf8proc_tolower(code)), as_text(utf8proc_toupper(code)),
                    as_text(utf8proc_totitle(code))};
  if (character == kDottedI) cases.lower = U"i\u0307";

  // utf8proc maps one character to one, but the folding of ß or ﬁ has the letters to capitalize.
  utf8proc_int32_t folded[kLongestFolding];
  const auto count =
      utf8proc_decompose_char(code, folded, kLongestFolding, UTF8PROC_CASEFOLD, nullptr);
  if (count < 2 || count > kLongestFolding || utf8proc_category(code) == UTF8PROC_CATEGORY_LU) {
    return cases;
  }
  const bool lacks_title = character == kSharpS || (cases.title == cases.lower);
  cases.upper.clear();
  for (int k = 0; k < count; ++k) cases.upper += as_text(utf8proc_toupper(folded[k]));
  if (lacks_title) cases.title = cases.upper[0] + std::u32string(folded + 1, folded + count);
  return cases;
}

}  // namespace lumat::tokenizer
