// The file's "normalizer": rewrites a text before it is split.
#pragma once

#include "tokenizer/steps.h"
#include "tokenizer/unicode.h"
#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

class Normalizer {
 public:
  explicit Normalizer(const Json& json) {
    for (const Json& step : steps_of(json, "normalizers")) {
      const std::string_view type = step["type"].string();
      if (type == "BertNormalizer") {
        add_bert_steps(step);
      } else if (type == "Lowercase") {
        steps_.push_back(lowercased);
      } else if (type == "NFD" || type == "NFC" || type == "NFKD" || type == "NFKC") {
        steps_.push_back(type.starts_with("NFK") ? nfkd : nfd);
        if (type.ends_with('C')) steps_.push_back(composed);
      } else {
        fail_unsupported("normalizer", type);
      }
    }
  }

  std::string normalize(std::string_view text) const {
    if (steps_.empty()) return std::string(text);
    std::u32string characters = to_characters(text);
    for (const Step step : steps_) characters = step(characters);
    return to_utf8(characters);
  }

 private:
  using Step = std::u32string (*)(std::u32string_view);

  void add_bert_steps(const Json& json) {
    const bool lowercase = json["lowercase"].boolean();
    if (json["clean_text"].boolean()) steps_.push_back(cleaned);
    if (json["handle_chinese_chars"].boolean()) steps_.push_back(with_chinese_apart);
    if (json["strip_accents"].boolean_or(lowercase)) steps_.push_back(without_accents);
    if (lowercase) steps_.push_back(lowercased);
  }

  static std::u32string nfd(std::u32string_view text) { return decomposed(text, false); }
  static std::u32string nfkd(std::u32string_view text) { return decomposed(text, true); }

  static std::u32string cleaned(std::u32string_view text) {
    std::u32string result;
    for (const char32_t character : text) {
      if (character == kReplacement || is_control(character)) continue;
      result += is_space(character) ? U' ' : character;
    }
    return result;
  }

  static std::u32string with_chinese_apart(std::u32string_view text) {
    std::u32string result;
    for (const char32_t character : text) {
      if (is_chinese(character)) {
        result += {U' ', character, U' '};
      } else {
        result += character;
      }
    }
    return result;
  }

  static std::u32string without_accents(std::u32string_view text) {
    std::u32string result = nfd(text);
    std::erase_if(result, is_accent);
    return result;
  }

  std::vector<Step> steps_;
};

}  // namespace lumat::tokenizer
