#include "tokenizer/tokenizer.h"

#include "tokenizer/bpe.h"
#include "tokenizer/wordpiece.h"

namespace lumat::tokenizer {
namespace {

// Early files leave the type to be told from the model's fields.
std::string_view type_of_model(const Json& model) {
  if (!model["type"].is_null()) return model["type"].string();
  if (!model["merges"].is_null()) return "BPE";
  if (!model["max_input_chars_per_word"].is_null()) return "WordPiece";
  return model["vocab"].kind() == Json::Kind::list ? "Unigram" : "WordLevel";
}

Json supported_model_of(const Json& file) {
  if (file.kind() != Json::Kind::object || file["model"].kind() != Json::Kind::object) {
    fail("there is no \"model\", so this is not a tokenizer.json");
  }
  const std::string_view version = file["version"].string_or("1.0");
  if (version != "1.0") fail_unsupported("version", version);
  const std::string_view type = type_of_model(file["model"]);
  if (type != "BPE" && type != "WordPiece") fail_unsupported("model", type);
  return file["model"];
}

}  // namespace

Tokenizer::Tokenizer(const Json& file)
    : vocabulary_(supported_model_of(file)["vocab"]),
      size_(vocabulary_.size()),
      normalizer_(file["normalizer"]),
      pre_tokenizer_(file["pre_tokenizer"]) {
  read_model(file["model"], file["decoder"]);
  if (!file["added_tokens"].is_null()) read_added_tokens(file["added_tokens"]);
  templates_ = read_templates(file["post_processor"], size_);
}

void Tokenizer::read_model(const Json& model, const Json& decoders) {
  const bool is_bpe = type_of_model(model) == "BPE";
  if (is_bpe != pre_tokenizer_.is_byte_level()) {
    fail(is_bpe ? "BPE without" : "WordPiece with",
         " the pre-tokenizer ByteLevel is not supported");
  }
  const std::string_view wanted = is_bpe ? "ByteLevel" : "WordPiece";
  const std::vector<Json> steps = steps_of(decoders, "decoders");
  for (const Json& step : steps) {
    if (step["type"].string() != wanted) fail_unsupported("decoder", step["type"].string());
  }
  if (steps.size() != 1)
    fail("there must be one decoder, ", wanted, ", but there are ", steps.size());
  if (is_bpe) {
    model_ = std::make_unique<Bpe>(vocabulary_, model);
  } else {
    model_ = std::make_unique<WordPiece>(vocabulary_, model, steps[0]);
  }
}

void Tokenizer::read_added_tokens(const Json& json) {
  std::vector<AddedToken> raw, normalized;
  for (const Json& entry : json.list()) {
    AddedToken token{std::string(entry["content"].string()), entry["id"].whole_number(),
                     entry["special"].boolean(), entry["lstrip"].boolean(),
                     entry["rstrip"].boolean()};
    if (entry["single_word"].boolean()) fail_unsupported("added tokens' option", "single_word");
    // The tokenizers library would renumber it, and then the model's rows might not fit.
    if (const Id expected = find(token.text).value_or(size_); token.id != expected) {
      fail("the added token ", excerpt(token.text), " has the id ", token.id, ", not ", expected);
    }
    if (!added_.emplace(token.id, token).second) fail(excerpt(token.text), " is added twice");
    added_ids_.emplace(token.text, token.id);
    size_ = std::max(size_, token.id + 1);
    const bool is_normalized = entry["normalized"].boolean();
    if (is_normalized) token.text = normalizer_.normalize(token.text);
    if (token.text.empty()) fail("the added token with the id ", token.id, " is empty");
    (is_normalized ? normalized : raw).push_back(token);
  }
  in_raw_text_ = AddedTokenFinder(std::move(raw));
  in_normalized_text_ = AddedTokenFinder(std::move(normalized));
}

std::vector<Id> Tokenizer::encode(std::string_view bytes, bool finds_special) const {
  std::vector<Id> ids;
  const TextSink encode_word = [&](std::string_view word) { model_->encode(word, ids); };
  const auto encode_normalized = [&](std::string_view text) {
    pre_tokenizer_.split(text, encode_word);
  };
  const auto encode_raw = [&](std::string_view text) {
    in_normalized_text_.encode(normalizer_.normalize(text), finds_special, ids, encode_normalized);
  };
  in_raw_text_.encode(valid_utf8(bytes), finds_special, ids, encode_raw);
  return ids;
}

std::string Tokenizer::decode(Id id, bool is_first) const {
  return model_->decode(token(id), is_first, added_.contains(id));
}

std::optional<Id> Tokenizer::find(std::string_view token) const {
  const auto added = added_ids_.find(token);
  return added == added_ids_.end() ? vocabulary_.find(token) : added->second;
}

const std::string& Tokenizer::token(Id id) const {
  return id < vocabulary_.size() ? vocabulary_.token(id) : added_.at(id).text;
}

}  // namespace lumat::tokenizer
