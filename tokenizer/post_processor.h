// The file's "post_processor": the special tokens around one text or a pair, each token's type, and
// whether offsets leave out spaces. lua/lumat/tokenizer/post_process.lua fills the templates.
#pragma once

#include "tokenizer/models/model.h"
#include "tokenizer/unicode.h"

namespace lumat::tokenizer {

struct TemplateItem {
  enum Kind { first_text, second_text, special_token };

  Kind kind;
  int type = 0;
  Id id = 0;  // of a special token
};

using Template = std::vector<TemplateItem>;

struct Templates {
  Template single{{TemplateItem::first_text}};
  Template pair{{TemplateItem::first_text}, {TemplateItem::second_text, 1}};
};

class PostProcessor {
 public:
  // Gives a special token's id: the given one if there is any, or else that of its name.
  using IdOf = std::function<Id(const Json& name, const std::optional<Json>& given)>;

  PostProcessor() = default;

  PostProcessor(const Json& json, const IdOf& id_of) {
    bool has_templates = false;
    for (const Json& step : steps_of(json, "processors")) {
      const std::string_view type = step["type"].string();
      if (type == "ByteLevel" || type == "RobertaProcessing") read_trimming(step);
      if (type == "ByteLevel") continue;
      if (has_templates) fail_unsupported("second post-processor", type);
      has_templates = true;
      if (type == "TemplateProcessing") {
        templates = {read_template(step["single"], step["special_tokens"], "A", id_of),
                     read_template(step["pair"], step["special_tokens"], "AB", id_of)};
      } else if (type == "BertProcessing" || type == "RobertaProcessing") {
        templates = read_fixed_templates(step, type == "RobertaProcessing", id_of);
      } else {
        fail_unsupported("post-processor", type);
      }
    }
  }

  // Narrows a token's place in `bytes` by the spaces around its spelling, if the file asks for
  // that.
  void trim(Token& token, std::string_view spelling, std::string_view bytes, bool is_first) const {
    if (!trims_) return;
    std::size_t leading = 0, trailing = 0;
    bool is_leading = true;
    for (const char32_t character : to_characters(spelling)) {
      const bool is_blank = character == U'Ġ' || is_space(character);
      is_leading &= is_blank;
      leading += is_leading;
      trailing = is_blank ? trailing + 1 : 0;
    }
    if (has_prefix_space_ && leading == 1 && (is_first || token.begin == 0)) leading = 0;
    for (; leading > 0 && token.begin < token.end; --leading) {
      token.begin = end_of_character(bytes, token.begin);
    }
    while (trailing > 0 && token.begin < token.end) {
      trailing -= !continues_character(bytes[--token.end]);
    }
  }

  Templates templates;

 private:
  void read_trimming(const Json& json) {
    if (!json["trim_offsets"].boolean_or(true)) return;
    if (trims_) fail_unsupported("second post-processor with", "trim_offsets");
    trims_ = true;
    has_prefix_space_ = json["add_prefix_space"].boolean_or(true);
  }

  // `texts` is the letters of the texts that it must have.
  static Template read_template(const Json& items, const Json& special_tokens,
                                std::string_view texts, const IdOf& id_of) {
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
      const Json name = item["SpecialToken"]["id"];
      const int type = item["SpecialToken"]["type_id"].whole_number();
      if (special_tokens.is_null()) {
        result.push_back({TemplateItem::special_token, type, id_of(name, std::nullopt)});
        continue;
      }
      for (const Json& id : special_tokens[name.string()]["ids"].list()) {
        result.push_back({TemplateItem::special_token, type, id_of(name, id)});
      }
    }
    if (found != texts) fail_unsupported(join(items.key(), " template with the texts"), found);
    return result;
  }

  // BertProcessing and RobertaProcessing, which give their tokens as [token, id].
  static Templates read_fixed_templates(const Json& json, bool is_roberta, const IdOf& id_of) {
    const auto read = [&](const char* key, int type) {
      const std::vector<Json> entry = json[key].list();
      if (entry.empty()) fail("expected a token and its id under ", excerpt(key));
      const auto given = entry.size() > 1 ? std::optional(entry[1]) : std::nullopt;
      return TemplateItem{TemplateItem::special_token, type, id_of(entry[0], given)};
    };
    const int second_type = is_roberta ? 0 : 1;
    const Template single{read("cls", 0), {TemplateItem::first_text}, read("sep", 0)};
    Template pair = single;
    if (is_roberta) pair.push_back(read("sep", 0));
    pair.push_back({TemplateItem::second_text, second_type});
    pair.push_back(read("sep", second_type));
    return {single, pair};
  }

  bool trims_ = false;
  bool has_prefix_space_ = false;
};

}  // namespace lumat::tokenizer
