// WordPiece: a word is cut from the left into the longest tokens that the vocabulary has.
#pragma once

#include <algorithm>

#include "tokenizer/models/vocabulary.h"
#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

class WordPiece : public Model {
 public:
  // `unknown`, unless null, replaces the model's unk_token.
  WordPiece(const Vocabulary& vocabulary, const Json& model, const Json& unknown)
      : vocabulary_(vocabulary),
        unknown_(vocabulary.id(unknown.string_or(model["unk_token"].string()))),
        prefix_(model["continuing_subword_prefix"].string()),
        most_characters_(model["max_input_chars_per_word"].whole_number()) {
    for (Id id = 0; id < vocabulary.size(); ++id) {
      longest_token_ = std::max(longest_token_, vocabulary.token(id).size());
    }
  }

  void encode(std::string_view word, std::vector<Id>& ids) const override {
    const std::size_t count_before = ids.size();
    if (std::ssize(word) - std::ranges::count_if(word, continues_character) <= most_characters_) {
      for (std::string_view prefix; const auto id = take_longest(prefix, word); prefix = prefix_) {
        ids.push_back(*id);
      }
    }
    if (word.empty()) return;
    ids.resize(count_before);
    ids.push_back(unknown_);
  }

 private:
  // Removes the longest start of the word that, after the prefix, is a token.
  std::optional<Id> take_longest(std::string_view prefix, std::string_view& word) const {
    std::string token = join(prefix, word.substr(0, longest_token_));
    for (; token.size() > prefix.size(); token.pop_back()) {
      if (const auto id = vocabulary_.find(token)) {
        word.remove_prefix(token.size() - prefix.size());
        return id;
      }
    }
    return std::nullopt;
  }

  const Vocabulary& vocabulary_;
  Id unknown_;
  std::string prefix_;
  int most_characters_;
  std::size_t longest_token_ = 0;
};

}  // namespace lumat::tokenizer
