// A normalizer, pre-tokenizer, post-processor or decoder may be absent, or a Sequence of others.
#pragma once

#include "json/json.h"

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

}  // namespace lumat::tokenizer
