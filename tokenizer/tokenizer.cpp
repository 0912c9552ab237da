#include "tokenizer/tokenizer.h"

#include "tokenizer/models/bpe.h"
#include "tokenizer/models/unigram.h"
#include "tokenizer/models/wordpiece.h"

namespace lumat::tokenizer {
namespace {

std::unique_ptr<Model> read_model(const Vocabulary& vocabulary, const Json& model,
                                  const Json& lists) {
  const std::string_view type = model["type"].string();
  if (type == "BPE") return std::make_unique<Bpe>(vocabulary, model, lists);
  if (type == "Unigram") return std::make_unique<Unigram>(vocabulary, model, lists);
  if (type == "WordPiece") return std::make_unique<WordPiece>(vocabulary, model);
  fail_unsupported("model", type);
}

}  // namespace

std::string_view type_of_model(const Json& model) {
  if (!model["type"].is_null()) return model["type"].string();
  if (!model["merges"].is_null()) return "BPE";
  if (!model["max_input_chars_per_word"].is_null()) return "WordPiece";
  return model["vocab"].kind() == Json::Kind::list ? "Unigram" : "WordLevel";
}

Tokenizer::Tokenizer(const Json& description, const Json& lists)
    : vocabulary_(lists["vocab"]),
      size_(vocabulary_.size()),
      normalizer_(description["normalizer"]),
      pre_tokenizer_(description["pre_tokenizer"]),
      model_(read_model(vocabulary_, description["model"], lists)),
      decoder_(description["decoder"]) {
  const std::string_view version = description["version"].string_or("1.0");
  if (version != "1.0") fail_unsupported("version", version);
  if (const Json entries = description["added_tokens"]; !entries.is_null()) {
    for (const Json& entry : entries.list()) add_token(entry);
  }
  index_added_tokens();
  // A description that Lua has built leaves the ids of its special tokens to be looked up.
  const auto id_of = [&](const Json& name, const std::optional<Json>& given) {
    const Id id = given ? given->whole_number() : find(name.string()).value_or(size_);
    if (id < size_) return id;
    if (given) fail("no token has the template's id ", id);
    fail("the vocabulary lacks ", excerpt(name.string()));
  };
  post_processor_ = PostProcessor(description["post_processor"], id_of);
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
  if (!is_utf8(text)) fail("the added token ", excerpt(text), " is not UTF-8");
  AddedToken& token = added_.try_emplace(id, AddedToken{text, id}).first->second;
  token.is_special = entry["special"].boolean_or(token.is_special);
  token.is_normalized = entry["normalized"].boolean_or(token.is_normalized);
  token.strips_left = entry["lstrip"].boolean_or(token.strips_left);
  token.strips_right = entry["rstrip"].boolean_or(token.strips_right);
  added_ids_.emplace(text, id);
  size_ = std::max(size_, id + 1);
}

// As it is looked for, and decoded.
std::string Tokenizer::spelling_of(const AddedToken& token) const {
  if (!token.is_normalized) return token.text;
  return std::string(normalizer_.normalize(Text(token.text).view()).view().bytes);
}

void Tokenizer::index_added_tokens() {
  std::vector<AddedToken> raw, normalized;
  for (auto [id, token] : added_) {
    if (token.is_special && id < vocabulary_.size()) vocabulary_.make_special(id);
    token.text = spelling_of(token);
    if (token.text.empty()) fail("the added token with the id ", id, " is empty");
    (token.is_normalized ? normalized : raw).push_back(token);
  }
  in_raw_text_ = AddedTokenFinder(std::move(raw));
  in_normalized_text_ = AddedTokenFinder(std::move(normalized));
}

std::vector<Token> Tokenizer::encode_text(std::string_view bytes, bool is_start,
                                          bool finds_special) const {
  std::vector<Token> tokens;
  // Turns a token's place in `text` into its place in `bytes`.
  const auto locate = [&](std::size_t index, TextView text, std::string_view spelling) {
    Token& token = tokens[index];
    token.begin = text.origins[token.begin].position;
    token.end = end_of_character(bytes, text.origins[token.end - 1].position);
    post_processor_.trim(token, spelling, bytes, index == 0);
  };
  const auto on_added = [&](Id id, TextView match) {
    tokens.push_back({id, 0, static_cast<std::uint32_t>(match.size())});
    locate(tokens.size() - 1, match, match.bytes);
  };
  const TextSink on_word = [&](TextView word) {
    const std::size_t first = tokens.size();
    model_->encode(word.bytes, finds_special, tokens);
    for (std::size_t index = first; index < tokens.size(); ++index) {
      locate(index, word, vocabulary_.token(tokens[index].id));
    }
  };
  const auto on_normalized = [&](TextView text) { pre_tokenizer_.split(text, on_word); };
  const auto on_raw = [&](TextView text) {
    const Text normalized = normalizer_.is_empty() ? Text() : normalizer_.normalize(text);
    in_normalized_text_.split(normalizer_.is_empty() ? text : normalized.view(), finds_special,
                              on_added, on_normalized);
  };
  const Text text(bytes, is_start);
  in_raw_text_.split(text.view(), finds_special, on_added, on_raw);
  return tokens;
}

std::vector<Token> Tokenizer::encode(std::string_view bytes, bool finds_special) const {
  return encode_text(bytes, true, finds_special);
}

std::vector<Token> Tokenizer::encode_between(std::optional<Id> previous, std::string_view bytes,
                                             std::optional<Id> next) const {
  const auto strips = [&](std::optional<Id> id, bool AddedToken::*side) {
    return id && is_added(*id) && added_.at(*id).*side;
  };
  if (strips(previous, &AddedToken::strips_right)) bytes.remove_prefix(first_spaces(bytes));
  if (strips(next, &AddedToken::strips_left)) bytes.remove_suffix(last_spaces(bytes));
  return encode_text(bytes, !previous, false);
}

std::string Tokenizer::decode(Id id, bool is_first) const {
  const auto added = added_.find(id);
  if (added == added_.end()) return decoder_.decode(token(id), is_first, false);
  return decoder_.decode(spelling_of(added->second), is_first, true);
}

std::optional<Id> Tokenizer::find(std::string_view token) const {
  const auto added = added_ids_.find(token);
  return added == added_ids_.end() ? vocabulary_.find(token) : added->second;
}

std::string_view Tokenizer::token(Id id) const {
  return id < vocabulary_.size() ? vocabulary_.token(id) : added_.at(id).text;
}

}  // namespace lumat::tokenizer
