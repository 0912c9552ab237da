// Reads the steps of a normalizer, pre-tokenizer, post-processor or decoder. Each of these may be
// absent, or a Sequence of others.
#pragma once

#include "json/json.h"
#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

// For a file that is valid, but asks for what lumat does not do.
[[noreturn]] inline void fail_unsupported(std::string_view what, std::string_view name) {
  fail("the ", what, " ", excerpt(name), " is not supported");
}

// The steps in order. `key` is where a Sequence of this kind has them.
inline std::vector<Json> steps_of(const Json& json, std::string_view key) {
  constexpr std::size_t kMostSteps = 16;
  std::vector<Json> steps;
  std::vector<Json> pending{json};
  while (!pending.empty()) {
    const Json step = pending.back();
    pending.pop_back();
    if (step.is_null()) continue;
    if (step["type"].string() == "Sequence") {
      const std::vector<Json> inner = step[key].list();
      pending.insert(pending.end(), inner.rbegin(), inner.rend());
    } else {
      steps.push_back(step);
    }
  }
  if (steps.size() > kMostSteps) fail("there are more than ", kMostSteps, " ", key);
  return steps;
}

// A step looks for its strings, or writes them, at each place of a text, so they must be short.
inline constexpr std::size_t kLongestString = 64;

inline std::string short_string(const Json& json) {
  if (json.string().size() > kLongestString) {
    fail("expected at most ", kLongestString, " bytes under ", excerpt(json.key()));
  }
  return valid_utf8(json.string());
}

inline std::string one_character(const Json& json) {
  std::string text = valid_utf8(json.string());
  if (count_characters(text) != 1) fail("expected one character under ", excerpt(json.key()));
  return text;
}

// The "pattern" of a step, where that must be a string.
inline std::string string_pattern_of(const Json& step) {
  const Json regex = step["pattern"]["Regex"];
  std::string text = regex.is_null() ? short_string(step["pattern"]["String"]) : "";
  if (text.empty()) fail_unsupported(join(step["type"].string(), " pattern"), regex.string_or(""));
  return text;
}

}  // namespace lumat::tokenizer
