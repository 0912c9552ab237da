// The tokens of the file's "model", as the file spells and numbers them.
#pragma once

#include <optional>
#include <unordered_map>

#include "tokenizer/steps.h"

namespace lumat::tokenizer {

using Id = int;

class Vocabulary {
 public:
  explicit Vocabulary(const Json& json) {
    const std::vector<Json> entries = json.members();
    tokens_.resize(entries.size());
    ids_.reserve(entries.size());
    std::vector<bool> is_taken(entries.size());
    for (const Json& entry : entries) {
      const Id id = entry.whole_number();
      if (id >= size() || is_taken[id]) {
        fail("the vocabulary must use each id from 0 to ", size() - 1, " once, but ",
             excerpt(entry.key()), " has ", id);
      }
      is_taken[id] = true;
      tokens_[id] = entry.key();
      ids_.emplace(tokens_[id], id);
    }
  }

  Vocabulary(const Vocabulary&) = delete;  // the keys of ids_ point into tokens_

  Id size() const { return static_cast<Id>(tokens_.size()); }
  const std::string& token(Id id) const { return tokens_[id]; }

  std::optional<Id> find(std::string_view token) const {
    const auto entry = ids_.find(token);
    return entry == ids_.end() ? std::nullopt : std::optional(entry->second);
  }

  Id id(std::string_view token) const {
    const std::optional<Id> found = find(token);
    if (!found) fail("the vocabulary lacks ", excerpt(token));
    return *found;
  }

 private:
  std::vector<std::string> tokens_;
  std::unordered_map<std::string_view, Id> ids_;
};

// How a word becomes tokens.
class Model {
 public:
  virtual ~Model() = default;
  virtual void encode(std::string_view word, std::vector<Id>& ids) const = 0;
};

}  // namespace lumat::tokenizer
