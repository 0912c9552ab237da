#include "tokenizer/tokenizer.h"

#include "tokenizer/models/bpe.h"
#include "tokenizer/models/wordpiece.h"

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

bool is_wordpiece(const Json& file) { return type_of_model(file["model"]) == "WordPiece"; }

Json normalizer_of(const Json& file, const Json& changes) {
  const Json changed = changes["wordpiece_normalizer"];
  return is_wordpiece(file) && !changed.is_null() ? changed : file["normalizer"];
}

}  // namespace

Tokenizer::Tokenizer(const Json& file, const Json& changes)
    : vocabulary_(supported_model_of(file)["vocab"]),
      size_(vocabulary_.size()),
      normalizer_(normalizer_of(file, changes)),
      pre_tokenizer_(file["pre_tokenizer"], changes["add_prefix_space"]),
      decoder_(file["decoder"]),
      truncates_left_(!file["truncation"].is_null() &&
                      file["truncation"]["direction"].string_or("") == "Left") {
  read_model(file["model"], changes);
  for (const Json& entries : {file["added_tokens"], changes["added_tokens"]}) {
    if (entries.is_null()) continue;
    for (const Json& entry : entries.list()) add_token(entry);
  }
  index_added_tokens();
  templates_ = read_templates(file["post_processor"], size_);
  if (is_wordpiece(file)) ensure_bert_template(changes["cls_token"], changes["sep_token"]);
}

void Tokenizer::read_model(const Json& model, const Json& changes) {
  const bool is_bpe = type_of_model(model) == "BPE";
  if (is_bpe != pre_tokenizer_.is_byte_level()) {
    fail(is_bpe ? "BPE without" : "WordPiece with",
         " the pre-tokenizer ByteLevel is not supported");
  }
  if (is_bpe) {
    model_ = std::make_unique<Bpe>(vocabulary_, model);
  } else {
    model_ = std::make_unique<WordPiece>(vocabulary_, model, changes["unk_token"]);
  }
}

// An entry for a token that is there already changes the options that it has, unless `if_absent`.
void Tokenizer::add_token(const Json& entry) {
  const std::string text(entry["content"].string());
  const Id id = find(text).value_or(size_);
  // The tokenizers library would renumber it, and then the model's rows might not fit.
  if (const Json given = entry["id"]; !given.is_null() && given.whole_number() != id) {
    fail("the added token ", excerpt(text), " has the id ", given.whole_number(), ", not ", id);
  }
  if (is_added(id) && entry["if_absent"].boolean_or(false)) return;
  if (entry["single_word"].boolean_or(false)) {
    fail_unsupported("added tokens' option", "single_word");
  }
  AddedToken& token = added_.try_emplace(id, AddedToken{text, id}).first->second;
  token.is_special = entry["special"].boolean_or(token.is_special);
  token.is_normalized = entry["normalized"].boolean_or(token.is_normalized);
  token.strips_left = entry["lstrip"].boolean_or(token.strips_left);
  token.strips_right = entry["rstrip"].boolean_or(token.strips_right);
  added_ids_.emplace(text, id);
  size_ = std::max(size_, id + 1);
}

void Tokenizer::index_added_tokens() {
  std::vector<AddedToken> raw, normalized;
  for (auto [id, token] : added_) {
    if (token.is_normalized) token.text = normalizer_.normalize(token.text);
    if (token.text.empty()) fail("the added token with the id ", id, " is empty");
    (token.is_normalized ? normalized : raw).push_back(token);
  }
  in_raw_text_ = AddedTokenFinder(std::move(raw));
  in_normalized_text_ = AddedTokenFinder(std::move(normalized));
}

// transformers puts these two around a text, whatever the file's post-processor says.
void Tokenizer::ensure_bert_template(const Json& cls, const Json& sep) {
  const std::optional<Id> first = find(cls.string_or("")), last = find(sep.string_or(""));
  if (!first || !last) return;
  const Templates wanted = fixed_templates(*first, *last, false);
  if (wanted.single != templates_.single) templates_ = wanted;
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
  return decoder_.decode(token(id), is_first, added_.contains(id));
}

std::optional<Id> Tokenizer::find(std::string_view token) const {
  const auto added = added_ids_.find(token);
  return added == added_ids_.end() ? vocabulary_.find(token) : added->second;
}

const std::string& Tokenizer::token(Id id) const {
  return id < vocabulary_.size() ? vocabulary_.token(id) : added_.at(id).text;
}

}  // namespace lumat::tokenizer
