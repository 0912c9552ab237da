// Finds the file's "added_tokens" in a text. They are cut out before it is split into words.
#pragma once

#include <algorithm>
#include <span>

#include "tokenizer/models/vocabulary.h"
#include "tokenizer/unicode.h"

namespace lumat::tokenizer {

struct AddedToken {
  std::string text;
  Id id;
  bool is_special = false;
  bool is_normalized = false;  // whether it is looked for after the normalizer
  bool strips_left = false;    // whether it swallows the white space there
  bool strips_right = false;
};

// How many bytes of white space a text starts with, and ends with.
inline std::size_t first_spaces(std::string_view text) {
  std::size_t length = 0;
  for (std::string_view rest = text; !rest.empty() && is_space(take_character(rest));) {
    length = text.size() - rest.size();
  }
  return length;
}

inline std::size_t last_spaces(std::string_view text) {
  std::size_t kept = 0;
  for_each_character(text, [&](char32_t character, std::size_t, std::size_t end) {
    if (!is_space(character)) kept = end;
  });
  return text.size() - kept;
}

class AddedTokenFinder {
 public:
  AddedTokenFinder() = default;

  explicit AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
    std::ranges::sort(tokens_, {}, &AddedToken::text);
    for (const AddedToken& token : tokens_) {
      starts_token_[static_cast<unsigned char>(token.text[0])] = true;
    }
  }

  // Calls `on_token` with each token's id and text, and `on_text` with what lies between them.
  template <class OnToken, class OnText>
  void split(TextView text, bool finds_special, const OnToken& on_token,
             const OnText& on_text) const {
    std::size_t done = 0;
    for (std::size_t at = 0; at < text.size();) {
      const AddedToken* token = longest_at_start(text.bytes.substr(at));
      if (!token || (token->is_special && !finds_special)) {
        at += token ? token->text.size() : 1;
        continue;
      }
      std::size_t begin = at, end = at + token->text.size();
      if (token->strips_left) begin -= last_spaces(text.slice(done, at).bytes);
      if (token->strips_right) end += first_spaces(text.bytes.substr(end));
      if (done < begin) on_text(text.slice(done, begin));
      on_token(token->id, text.slice(begin, end));
      at = done = end;
    }
    if (done < text.size()) on_text(text.slice(done, text.size()));
  }

 private:
  // Narrows the sorted tokens down a byte at a time, like a walk through a trie.
  const AddedToken* longest_at_start(std::string_view text) const {
    if (!starts_token_[static_cast<unsigned char>(text[0])]) return nullptr;
    const AddedToken* longest = nullptr;
    std::span<const AddedToken> candidates = tokens_;
    for (std::size_t at = 0; at < text.size() && !candidates.empty(); ++at) {
      const auto byte_of = [at](const AddedToken& token) {
        return std::string_view(token.text).substr(at, 1);
      };
      candidates = std::ranges::equal_range(candidates, text.substr(at, 1), {}, byte_of);
      if (!candidates.empty() && candidates[0].text.size() == at + 1) longest = candidates.data();
    }
    return longest;
  }

  std::vector<AddedToken> tokens_;
  std::array<bool, 256> starts_token_{};
};

}  // namespace lumat::tokenizer
