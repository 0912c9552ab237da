// WordPiece: a word is cut from the left into the longest tokens that the vocabulary has.
#pragma once

#include "tokenizer/models/model.h"

namespace lumat::tokenizer {

class WordPiece : public Model {
 public:
  WordPiece(const Vocabulary& vocabulary, const Json& model)
      : vocabulary_(vocabulary),
        unknown_(vocabulary.id(model["unk_token"].string())),
        prefix_(model["continuing_subword_prefix"].string()),
        most_characters_(model["max_input_chars_per_word"].whole_number()) {
    for (Id id = 0; id < vocabulary.size(); ++id) {
      longest_token_ = std::max(longest_token_, vocabulary.token(id).size());
    }
  }

  void encode(std::string_view word, bool allows_special,
              std::vector<Token>& tokens) const override {
    const std::size_t count_before = tokens.size();
    std::uint32_t done = 0;
    if (count_characters(word) <= most_characters_) {
      while (const std::optional<Token> token = longest_at(word, done, allows_special)) {
        tokens.push_back(*token);
        done = token->end;
      }
    }
    if (done == word.size()) return;
    tokens.resize(count_before);
    tokens.push_back({unknown_, 0, static_cast<std::uint32_t>(word.size())});
  }

 private:
  std::optional<Token> longest_at(std::string_view word, std::uint32_t begin,
                                  bool allows_special) const {
    const std::size_t prefix_size = begin == 0 ? 0 : prefix_.size();
    std::string token(prefix_, 0, prefix_size);
    for (token += word.substr(begin, longest_token_); token.size() > prefix_size;
         token.pop_back()) {
      const std::optional<Id> id = vocabulary_.find(token);
      if (id && vocabulary_.may_build(*id, allows_special)) {
        return Token{*id, begin, static_cast<std::uint32_t>(begin + token.size() - prefix_size)};
      }
    }
    return std::nullopt;
  }

  const Vocabulary& vocabulary_;
  Id unknown_;
  std::string prefix_;
  std::size_t most_characters_;
  std::size_t longest_token_ = 0;
};

}  // namespace lumat::tokenizer
