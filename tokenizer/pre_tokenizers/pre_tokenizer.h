// The file's "pre_tokenizer": splits a text into words, which no token may cross, and spells them
// as the vocabulary does.
#pragma once

#include <utility>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/metaspace.h"
#include "tokenizer/pre_tokenizers/pattern.h"

namespace lumat::tokenizer {

class PreTokenizer {
 public:
  explicit PreTokenizer(const Json& json) {
    for (const Json& step : steps_of(json, "pretokenizers")) {
      const std::string_view type = step["type"].string();
      if (type == "BertPreTokenizer") {
        split_at_characters(is_space, Behavior::removed);
        split_at_characters(is_punctuation, Behavior::isolated);
      } else if (type == "ByteLevel") {
        add_byte_level(step);
      } else if (type == "Digits") {
        const bool isolates = step["individual_digits"].boolean();
        split_at_characters(is_numeric, isolates ? Behavior::isolated : Behavior::contiguous);
      } else if (type == "Metaspace") {
        add_metaspace(Metaspace(step));
      } else if (type == "Split") {
        add_split(step);
      } else if (type == "WhitespaceSplit") {
        split_at_characters(is_space, Behavior::removed);
      } else {
        fail_unsupported("pre-tokenizer", type);
      }
    }
  }

  // The text is not empty, nor is any word.
  void split(TextView text, const TextSink& on_word, std::size_t step = 0) const {
    if (step == steps_.size()) return on_word(text);
    if (step + 1 == steps_.size()) return steps_[step](text, on_word);
    const auto on_part = [&](TextView part) { split(part, on_word, step + 1); };
    steps_[step](text, std::cref(on_part));
  }

 private:
  void split_at_characters(bool (*is_delimiter)(char32_t), Behavior behavior) {
    steps_.emplace_back([=](TextView text, const TextSink& on_part) {
      Splitter splitter(text, on_part, behavior);
      for_each_character(text.bytes, [&](char32_t character, std::size_t begin, std::size_t end) {
        if (is_delimiter(character)) splitter.add_match(begin, end);
      });
      splitter.finish();
    });
  }

  void split_at_string(const std::string& delimiter, Behavior behavior, bool inverts) {
    steps_.emplace_back([=](TextView text, const TextSink& on_part) {
      Splitter splitter(text, on_part, behavior, inverts);
      for (auto at = text.bytes.find(delimiter); at != text.bytes.npos;) {
        splitter.add_match(at, at + delimiter.size());
        at = text.bytes.find(delimiter, at + delimiter.size());
      }
      splitter.finish();
    });
  }

  void split_at_pattern(const Pattern& pattern, Behavior behavior, bool inverts) {
    steps_.emplace_back([=](TextView text, const TextSink& on_part) {
      Splitter splitter(text, on_part, behavior, inverts);
      pattern.find_matches(text.bytes, splitter);
      splitter.finish();
    });
  }

  void add_split(const Json& json) {
    const Behavior behavior = behavior_named(json["behavior"].string());
    const bool inverts = json["invert"].boolean_or(false);
    if (const Json regex = json["pattern"]["Regex"]; !regex.is_null()) {
      split_at_pattern(Pattern(regex.string()), behavior, inverts);
    } else {
      split_at_string(string_pattern_of(json), behavior, inverts);
    }
  }

  // Writes each space as `space`, and one before a text that starts with none if `prepend` says so.
  void rewrite_spaces(char32_t space, Metaspace::Prepend prepend) {
    steps_.emplace_back([=](TextView text, const TextSink& on_part) {
      const bool prepends = prepend == Metaspace::Prepend::always ||
                            (prepend == Metaspace::Prepend::first && text.origins[0].is_start);
      Text result;
      result.reserve(text.size() + 3);
      for_each_character(text.bytes, [&](char32_t character, std::size_t begin, std::size_t) {
        if (character == ' ') character = space;
        if (begin == 0 && prepends && character != space) result.append(space, text.origins[0]);
        result.append(character, text.origins[begin]);
      });
      on_part(result.view());
    });
  }

  void add_metaspace(const Metaspace& options) {
    rewrite_spaces(to_characters(options.replacement)[0], options.prepend);
    if (options.splits) split_at_string(options.replacement, Behavior::merged_with_next, false);
  }

  void add_byte_level(const Json& json) {
    // Each would double the length of the last one's words.
    if (std::exchange(is_byte_level_, true)) fail_unsupported("second pre-tokenizer", "ByteLevel");
    if (json["add_prefix_space"].boolean()) rewrite_spaces(' ', Metaspace::Prepend::always);
    if (json["use_regex"].boolean_or(true)) {
      split_at_pattern(Pattern(Pattern::kGpt2), Behavior::isolated, false);
    }
    steps_.emplace_back([](TextView text, const TextSink& on_part) {
      Text spelled;
      spelled.reserve(2 * text.size());
      for (std::size_t at = 0; at < text.size(); ++at) {
        spelled.append(kByteAlphabet[static_cast<unsigned char>(text.bytes[at])], text.origins[at]);
      }
      on_part(spelled.view());
    });
  }

  std::vector<std::function<void(TextView, const TextSink&)>> steps_;
  bool is_byte_level_ = false;
};

}  // namespace lumat::tokenizer
