// The file's "model": how a word becomes tokens.
#pragma once

#include <array>

#include "tokenizer/byte_tokens.h"
#include "tokenizer/models/vocabulary.h"

namespace lumat::tokenizer {

struct Token {
  Id id;
  std::uint32_t begin;  // the bytes that it stands for
  std::uint32_t end;
};

class Model {
 public:
  virtual ~Model() = default;

  // Appends the tokens of a word that is not empty.
  virtual void encode(std::string_view word, bool allows_special,
                      std::vector<Token>& tokens) const = 0;

  // What the model has beside its vocabulary, if anything.
  virtual std::vector<std::array<Id, 2>> merges() const { return {}; }
  virtual std::vector<double> scores() const { return {}; }
};

// The option "byte_fallback", by which a character that the vocabulary lacks becomes its bytes.
class ByteFallback {
 public:
  ByteFallback(const Vocabulary& vocabulary, const Json& model) {
    if (!model["byte_fallback"].boolean_or(false)) return;
    for (int byte = 0; byte < 256; ++byte) ids_[byte] = vocabulary.find(token_of_byte(byte));
  }

  bool covers(std::string_view bytes) const {
    return std::ranges::all_of(bytes, [&](unsigned char byte) { return ids_[byte].has_value(); });
  }

  Id id_of(unsigned char byte) const { return *ids_[byte]; }

 private:
  std::array<std::optional<Id>, 256> ids_;
};

// A list that has a score for each token.
inline std::vector<double> read_scores(const Json& list, const Vocabulary& vocabulary) {
  std::vector<double> scores(list.size());
  if (std::ssize(scores) != vocabulary.size()) {
    fail("there are ", scores.size(), " scores for ", vocabulary.size(), " tokens");
  }
  for (std::size_t id = 0; id < scores.size(); ++id) {
    scores[id] = list.item(id).number();
    if (std::isnan(scores[id])) fail("the score of ", excerpt(vocabulary.token(id)), " is NaN");
  }
  return scores;
}

}  // namespace lumat::tokenizer
