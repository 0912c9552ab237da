// The options of Metaspace, which is a pre-tokenizer and a decoder. It writes a space as ▁, and
// puts one before a text, so that the first word is spelled like the others.
#pragma once

#include "tokenizer/steps.h"

namespace lumat::tokenizer {

struct Metaspace {
  enum class Prepend { always, first, never };  // `first` leaves out text after an added token

  explicit Metaspace(const Json& json)
      : replacement(one_character(json["replacement"])), splits(json["split"].boolean_or(true)) {
    const std::string_view scheme = json["prepend_scheme"].string_or("always");
    if (scheme == "never" || !json["add_prefix_space"].boolean_or(true)) {
      prepend = Prepend::never;
    } else if (scheme == "first") {
      prepend = Prepend::first;
    } else if (scheme != "always") {
      fail_unsupported("prepend_scheme", scheme);
    }
  }

  std::string replacement;
  bool splits;
  Prepend prepend = Prepend::always;
};

}  // namespace lumat::tokenizer
