// WordPiece: a word is cut from the left into the longest tokens that the vocabulary has.
#pragma once

#include <algorithm>

#include "tokenizer/models/vocabulary.h"
#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

class WordPiece : public Model {
 public:
  // `unknown`, unless null, replaces the model's unk_token.
  WordPiece(const Vocabulary& vocabulary, const Json& model, const Json& decoder,
            const Json& unknown)
      : vocabulary_(vocabulary),
        unknown_(vocabulary.id(unknown.string_or(model["unk_token"].string()))),
        prefix_(model["continuing_subword_prefix"].string()),
        most_characters_(model["max_input_chars_per_word"].whole_number()),
        decoder_prefix_(decoder["prefix"].string()),
        cleans_up_(decoder["cleanup"].boolean()) {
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

  std::string decode(std::string_view token, bool is_first, bool /*is_added*/) const override {
    static constexpr std::pair<std::string_view, std::string_view> kCleanups[] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    std::string text(token);
    if (!is_first) {
      text = text.starts_with(decoder_prefix_) ? text.substr(decoder_prefix_.size()) : " " + text;
    }
    if (!cleans_up_) return text;
    for (const auto& [from, to] : kCleanups) {
      for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
      }
    }
    return text;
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
  std::string decoder_prefix_;
  bool cleans_up_;
};

}  // namespace lumat::tokenizer
