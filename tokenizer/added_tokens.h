// Finds the file's "added_tokens" in a text. They are cut out before it is split into words.
#pragma once

#include <algorithm>
#include <span>

#include "tokenizer/models/vocabulary.h"
#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

struct AddedToken {
  std::string text;
  Id id;
  bool is_special = false;
  bool is_normalized = false;  // whether it is looked for after the normalizer
  bool strips_left = false;    // whether it swallows the white space there
  bool strips_right = false;
};

class AddedTokenFinder {
 public:
  AddedTokenFinder() = default;

  explicit AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
    std::ranges::sort(tokens_, {}, &AddedToken::text);
    for (const AddedToken& token : tokens_) {
      starts_token_[static_cast<unsigned char>(token.text[0])] = true;
    }
  }

  // Appends the id of each token, and has `encode_text` append those of what lies between.
  template <class EncodeText>
  void encode(std::string_view text, bool finds_special, std::vector<Id>& ids,
              const EncodeText& encode_text) const {
    for (std::size_t at = 0; at < text.size();) {
      const AddedToken* token = longest_at_start(text.substr(at));
      if (!token || (token->is_special && !finds_special)) {
        at += token ? token->text.size() : 1;
        continue;
      }
      std::string_view before = text.substr(0, at);
      text.remove_prefix(at + token->text.size());
      at = 0;
      if (token->strips_left) before = without_last_spaces(before);
      if (token->strips_right) text = without_first_spaces(text);
      if (!before.empty()) encode_text(before);
      ids.push_back(token->id);
    }
    if (!text.empty()) encode_text(text);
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

  static std::string_view without_first_spaces(std::string_view text) {
    for (std::string_view rest = text; !rest.empty() && is_space(take_character(rest));)
      text = rest;
    return text;
  }

  static std::string_view without_last_spaces(std::string_view text) {
    std::size_t kept = 0;
    for (std::string_view rest = text; !rest.empty();) {
      if (!is_space(take_character(rest))) kept = text.size() - rest.size();
    }
    return text.substr(0, kept);
  }

  std::vector<AddedToken> tokens_;
  std::array<bool, 256> starts_token_{};
};

}  // namespace lumat::tokenizer
