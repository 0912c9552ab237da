// The file's "post_processor": the special tokens around one text or a pair, and each token's type.
#pragma once

#include "tokenizer/models/vocabulary.h"
#include "tokenizer/steps.h"

namespace lumat::tokenizer {

struct TemplateItem {
  enum Kind { first_text, second_text, special_token };

  Kind kind;
  int type = 0;
  Id id = 0;  // of a special token

  bool operator==(const TemplateItem&) const = default;
};

using Template = std::vector<TemplateItem>;

struct Templates {
  Template single{{TemplateItem::first_text}};
  Template pair{{TemplateItem::first_text}, {TemplateItem::second_text, 1}};
};

inline TemplateItem read_special_token(const Json& id, int type, Id token_count) {
  if (id.whole_number() >= token_count) fail("no token has the template's id ", id.whole_number());
  return {TemplateItem::special_token, type, id.whole_number()};
}

// `texts` is the letters of the texts that it must have.
inline Template read_template(const Json& items, const Json& special_tokens, std::string_view texts,
                              Id token_count) {
  Template result;
  std::string found;
  for (const Json& item : items.list()) {
    if (const Json text = item["Sequence"]; !text.is_null()) {
      const std::string_view letter = text["id"].string();
      found += letter.size() == 1 ? letter : "?";
      result.push_back({letter == "A" ? TemplateItem::first_text : TemplateItem::second_text,
                        text["type_id"].whole_number()});
      continue;
    }
    const Json token = item["SpecialToken"];
    for (const Json& id : special_tokens[token["id"].string()]["ids"].list()) {
      result.push_back(read_special_token(id, token["type_id"].whole_number(), token_count));
    }
  }
  if (found != texts) fail_unsupported(join(items.key(), " template with the texts"), found);
  return result;
}

// BERT's templates, or RoBERTa's.
inline Templates fixed_templates(Id cls, Id sep, bool is_roberta) {
  const int second_type = is_roberta ? 0 : 1;
  const Template single{{TemplateItem::special_token, 0, cls},
                        {TemplateItem::first_text},
                        {TemplateItem::special_token, 0, sep}};
  Template pair = single;
  if (is_roberta) pair.push_back({TemplateItem::special_token, 0, sep});
  pair.push_back({TemplateItem::second_text, second_type});
  pair.push_back({TemplateItem::special_token, second_type, sep});
  return {single, pair};
}

// BertProcessing and RobertaProcessing, which give their tokens as [token, id].
inline Templates read_fixed_templates(const Json& json, bool is_roberta, Id token_count) {
  const auto id_of = [&](const char* key) {
    const std::vector<Json> entry = json[key].list();
    if (entry.size() != 2) fail("expected a token and its id under ", excerpt(key));
    return read_special_token(entry[1], 0, token_count).id;
  };
  return fixed_templates(id_of("cls"), id_of("sep"), is_roberta);
}

inline Templates read_templates(const Json& json, Id token_count) {
  std::optional<Templates> templates;
  for (const Json& step : steps_of(json, "processors")) {
    const std::string_view type = step["type"].string();
    if (type == "ByteLevel") continue;  // it changes only the offsets of tokens
    if (templates) fail_unsupported("second post-processor", type);
    if (type == "TemplateProcessing") {
      templates = {read_template(step["single"], step["special_tokens"], "A", token_count),
                   read_template(step["pair"], step["special_tokens"], "AB", token_count)};
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      templates = read_fixed_templates(step, type == "RobertaProcessing", token_count);
    } else {
      fail_unsupported("post-processor", type);
    }
  }
  return templates.value_or(Templates{});
}

}  // namespace lumat::tokenizer
