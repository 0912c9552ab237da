// The file's "pre_tokenizer": splits a text into words, which no token may cross.
#pragma once

#include "tokenizer/pre_tokenizers/pattern.h"
#include "tokenizer/steps.h"

namespace lumat::tokenizer {

class PreTokenizer {
 public:
  // `prefix_space`, unless null, replaces the add_prefix_space of a ByteLevel.
  PreTokenizer(const Json& json, const Json& prefix_space) {
    for (const Json& step : steps_of(json, "pretokenizers")) {
      const std::string_view type = step["type"].string();
      if (is_byte_level_) fail_unsupported("order ByteLevel, then the pre-tokenizer", type);
      if (type == "ByteLevel") {
        is_byte_level_ = true;
        const bool own_choice = step["add_prefix_space"].boolean();
        const bool adds_space = prefix_space.boolean_or(own_choice);
        // After other steps, each of their words would get a space.
        if (adds_space != own_choice && !steps_.empty()) {
          fail(
              "tokenizer_config.json changes add_prefix_space in a Sequence, which is not "
              "supported");
        }
        if (adds_space) steps_.emplace_back(add_prefix_space);
        if (step["use_regex"].boolean_or(true)) add_pattern(Pattern::kGpt2);
      } else if (type == "Split") {
        add_split(step);
      } else if (type == "Digits") {
        const Role digit = step["individual_digits"].boolean() ? Role::alone : Role::number;
        add_roles(
            [digit](char32_t character) { return is_numeric(character) ? digit : Role::word; });
      } else if (type == "BertPreTokenizer") {
        add_roles([](char32_t character) {
          if (is_space(character)) return Role::dropped;
          return is_punctuation(character) ? Role::alone : Role::word;
        });
      } else {
        fail_unsupported("pre-tokenizer", type);
      }
    }
  }

  bool is_byte_level() const { return is_byte_level_; }

  void split(std::string_view text, const TextSink& on_word, std::size_t step = 0) const {
    if (step == steps_.size()) return on_word(text);
    steps_[step](text, [&, step](std::string_view part) { split(part, on_word, step + 1); });
  }

 private:
  // Neighbours of the same role stay together, unless that is `alone`.
  enum class Role { word, number, alone, dropped };

  static void add_prefix_space(std::string_view text, const TextSink& on_part) {
    on_part(join(text.starts_with(' ') ? "" : " ", text));
  }

  void add_pattern(std::string_view source) {
    steps_.emplace_back(
        [pattern = Pattern(source)](std::string_view text, const TextSink& on_part) {
          pattern.split(text, on_part);
        });
  }

  void add_split(const Json& json) {
    const std::string_view behavior = json["behavior"].string();
    const Json pattern = json["pattern"];
    if (behavior != "Isolated") fail_unsupported("Split behavior", behavior);
    if (json["invert"].boolean_or(false)) fail_unsupported("Split option", "invert");
    if (pattern["Regex"].is_null())
      fail_unsupported("Split at the string", pattern["String"].string());
    add_pattern(pattern["Regex"].string());
  }

  template <class RoleOf>
  void add_roles(RoleOf role_of) {
    steps_.emplace_back([role_of](std::string_view text, const TextSink& on_part) {
      Role current = Role::dropped;
      const char* start = text.data();
      while (!text.empty()) {
        const char* position = text.data();
        const Role role = role_of(take_character(text));
        if (role == current && role != Role::alone) continue;
        if (current != Role::dropped) on_part({start, position});
        current = role;
        start = position;
      }
      const char* end = text.data();
      if (current != Role::dropped) on_part({start, end});
    });
  }

  std::vector<std::function<void(std::string_view, const TextSink&)>> steps_;
  bool is_byte_level_ = false;
};

}  // namespace lumat::tokenizer
