// Unicode's normal forms. utf8proc's own lose the origins, and take quadratic time on a long run of
// combining marks.
#pragma once

#include <algorithm>
#include <utility>

#include "tokenizer/normalizers/characters.h"
#include "tokenizer/unicode.h"

namespace lumat::tokenizer {

// NFD, or NFKD if `compatibility`.
inline std::vector<Edit> decomposed(const Characters& text, bool compatibility) {
  std::vector<Edit> edits;
  edits.reserve(text.size());
  for (const Character& character : text) {
    std::uint32_t replaced = 1;
    for (const char32_t part : decomposition(character.code, compatibility)) {
      edits.push_back({part, std::exchange(replaced, 0)});
    }
  }
  const auto class_of = [](const Edit& edit) { return combining_class(edit.code); };
  for (auto last = edits.begin(); last != edits.end();) {
    const auto first = std::find_if(last, edits.end(), class_of);
    last = std::find_if_not(first, edits.end(), class_of);
    if (last - first > 1) std::ranges::stable_sort(first, last, {}, class_of);
  }
  return edits;
}

// Makes NFC of NFD, and NFKC of NFKD.
inline std::vector<Edit> composed(const std::vector<Edit>& edits) {
  std::vector<Edit> result;
  result.reserve(edits.size());  // so `starter` stays valid
  Edit* starter = nullptr;
  int blocking_class = -1;  // of the last mark that stayed after the starter
  for (const Edit& edit : edits) {
    const int own_class = combining_class(edit.code);
    if (starter && own_class > blocking_class) {
      if (const std::optional<char32_t> joined = composition(starter->code, edit.code)) {
        *starter = {*joined, starter->replaced + edit.replaced};
        continue;
      }
    }
    result.push_back(edit);
    if (own_class == 0) starter = &result.back();
    blocking_class = own_class == 0 ? -1 : own_class;
  }
  return result;
}

}  // namespace lumat::tokenizer
