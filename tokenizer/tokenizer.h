// A tokenizer.json. Text passes through its added tokens, normalizer, pre-tokenizer, model and
// post-processor, and tokens return through its decoder.
#pragma once

#include <map>

#include "tokenizer/added_tokens.h"
#include "tokenizer/decoders/decoder.h"
#include "tokenizer/models/model.h"
#include "tokenizer/normalizers/normalizer.h"
#include "tokenizer/post_processor.h"
#include "tokenizer/pre_tokenizers/pre_tokenizer.h"

namespace lumat::tokenizer {

// Early files leave the type to be told from the model's fields.
std::string_view type_of_model(const Json& model);

class Tokenizer {
 public:
  // `description` is shaped like the file. The model's "vocab", "merges" and "scores" are in
  // `lists`.
  Tokenizer(const Json& description, const Json& lists);

  // Without the post-processor's tokens. Special tokens in the text stay text unless
  // `finds_special`.
  std::vector<Token> encode(std::string_view bytes, bool finds_special) const;

  // Plain text, as it is encoded where it has these neighbours in a longer text.
  std::vector<Token> encode_between(std::optional<Id> previous, std::string_view bytes,
                                    std::optional<Id> next) const;

  // What the token adds to a decoded text, which may be part of a character.
  std::string decode(Id id, bool is_first) const;

  const Model& model() const { return *model_; }
  const Templates& templates() const { return post_processor_.templates; }
  Id size() const { return size_; }
  std::optional<Id> find(std::string_view token) const;
  std::string_view token(Id id) const;
  bool is_added(Id id) const { return added_.contains(id); }
  bool is_special(Id id) const { return is_added(id) && added_.at(id).is_special; }

 private:
  void add_token(const Json& entry);
  std::string spelling_of(const AddedToken& token) const;
  void index_added_tokens();
  std::vector<Token> encode_text(std::string_view bytes, bool is_start, bool finds_special) const;

  Vocabulary vocabulary_;
  Id size_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  std::unique_ptr<Model> model_;
  PostProcessor post_processor_;
  Decoder decoder_;
  std::map<Id, AddedToken> added_;
  std::map<std::string, Id, std::less<>> added_ids_;
  AddedTokenFinder in_raw_text_;
  AddedTokenFinder in_normalized_text_;
};

}  // namespace lumat::tokenizer
