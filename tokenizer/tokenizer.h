// A tokenizer.json. Text passes through its added tokens, normalizer, pre-tokenizer and model.
#pragma once

#include <map>

#include "tokenizer/added_tokens.h"
#include "tokenizer/decoders/decoder.h"
#include "tokenizer/normalizers/normalizer.h"
#include "tokenizer/post_processor.h"
#include "tokenizer/pre_tokenizers/pre_tokenizer.h"

namespace lumat::tokenizer {

class Tokenizer {
 public:
  // `changes` has what the folder's other files say; lua/lumat/tokenizer/config.lua describes it.
  Tokenizer(const Json& file, const Json& changes);

  // Without the post-processor's tokens. Special tokens in the text stay text unless
  // `finds_special`.
  std::vector<Id> encode(std::string_view bytes, bool finds_special) const;

  // What the token adds to a decoded text, which may be part of a character.
  std::string decode(Id id, bool is_first) const;

  const Templates& templates() const { return templates_; }
  Id size() const { return size_; }
  std::optional<Id> find(std::string_view token) const;
  const std::string& token(Id id) const;
  bool is_added(Id id) const { return added_.contains(id); }
  bool is_special(Id id) const { return is_added(id) && added_.at(id).is_special; }
  bool truncates_left() const { return truncates_left_; }

 private:
  void read_model(const Json& model, const Json& changes);
  void add_token(const Json& entry);
  void index_added_tokens();
  void ensure_bert_template(const Json& cls, const Json& sep);

  Vocabulary vocabulary_;
  Id size_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  Decoder decoder_;
  std::unique_ptr<Model> model_;
  std::map<Id, AddedToken> added_;
  std::map<std::string, Id, std::less<>> added_ids_;
  AddedTokenFinder in_raw_text_;
  AddedTokenFinder in_normalized_text_;
  Templates templates_;
  bool truncates_left_;
};

}  // namespace lumat::tokenizer
