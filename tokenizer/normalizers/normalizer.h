// The file's "normalizer": rewrites a text before it is split.
#pragma once

#include "tokenizer/normalizers/bert.h"
#include "tokenizer/normalizers/precompiled.h"
#include "tokenizer/normalizers/replace.h"

namespace lumat::tokenizer {

class Normalizer {
 public:
  explicit Normalizer(const Json& json) {
    for (const Json& step : steps_of(json, "normalizers")) {
      const std::string_view type = step["type"].string();
      if (type == "BertNormalizer") {
        add_bert_steps(step);
      } else if (type == "Lowercase") {
        steps_.emplace_back(lowercase);
      } else if (type == "NFD" || type == "NFC" || type == "NFKD" || type == "NFKC") {
        add_normal_form(type.starts_with("NFK"), type.ends_with('C'));
      } else if (type == "Precompiled") {
        steps_.emplace_back(Precompiled(step["precompiled_charsmap"].string()));
      } else if (type == "Prepend") {
        add_prepend(to_characters(short_string(step["prepend"])));
      } else if (type == "Replace") {
        steps_.emplace_back(Replace(step));
      } else if (type == "Strip") {
        add_strip(step["strip_left"].boolean(), step["strip_right"].boolean());
      } else {
        fail_unsupported("normalizer", type);
      }
    }
  }

  bool is_empty() const { return steps_.empty(); }

  Text normalize(TextView text) const {
    // Steps that each lengthen the last one's result would soon fill the memory.
    constexpr std::size_t kMostGrowth = 100;
    Characters characters;
    characters.reserve(text.size());
    for_each_character(text.bytes, [&](char32_t code, std::size_t begin, std::size_t) {
      characters.push_back({code, text.origins[begin]});
    });
    for (const auto& step : steps_) {
      step(characters);
      if (characters.size() > kMostGrowth * (text.size() + 1)) {
        fail("the normalizer makes a text more than ", kMostGrowth, " times as long");
      }
    }
    Text result;
    result.reserve(text.size());
    for (const auto& [code, origin] : characters) result.append(code, origin);
    return result;
  }

 private:
  void add_bert_steps(const Json& json) {
    const bool lowercases = json["lowercase"].boolean();
    if (json["clean_text"].boolean()) steps_.emplace_back(clean_text);
    if (json["handle_chinese_chars"].boolean()) steps_.emplace_back(set_chinese_apart);
    if (json["strip_accents"].boolean_or(lowercases)) steps_.emplace_back(strip_accents);
    if (lowercases) steps_.emplace_back(lowercase);
  }

  void add_normal_form(bool compatibility, bool composes) {
    steps_.emplace_back([=](Characters& text) {
      std::vector<Edit> edits = decomposed(text, compatibility);
      if (composes) edits = composed(edits);
      text = aligned(edits, text);
    });
  }

  void add_prepend(const std::u32string& prefix) {
    steps_.emplace_back([prefix](Characters& text) {
      if (text.empty()) return;
      text.insert(text.begin(), prefix.size(), text.front());
      for (std::size_t at = 0; at < prefix.size(); ++at) text[at].code = prefix[at];
    });
  }

  void add_strip(bool left, bool right) {
    steps_.emplace_back([=](Characters& text) {
      while (right && !text.empty() && is_space(text.back().code)) text.pop_back();
      if (left)
        text.erase(text.begin(), std::ranges::find_if_not(text, is_space, &Character::code));
    });
  }

  std::vector<std::function<void(Characters&)>> steps_;
};

}  // namespace lumat::tokenizer
