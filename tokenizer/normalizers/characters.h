// What the normalizers work on.
#pragma once

#include <span>

#include "tokenizer/text.h"

namespace lumat::tokenizer {

struct Character {
  char32_t code;
  Origin origin;
};

using Characters = std::vector<Character>;

// A character of a normalizer's result, and how many of its input it stands for: none if it was
// inserted, and several if it joins them.
struct Edit {
  char32_t code;
  std::uint32_t replaced;
};

// As in the tokenizers library, a character takes the origin of the first that it replaces, and an
// inserted one that of the last which has been replaced.
inline Characters aligned(std::span<const Edit> edits, std::span<const Character> input) {
  Characters result;
  result.reserve(edits.size());
  std::size_t next = 0;
  for (const auto& [code, replaced] : edits) {
    result.push_back({code, input[replaced == 0 && next > 0 ? next - 1 : next].origin});
    next += replaced;
  }
  return result;
}

}  // namespace lumat::tokenizer
