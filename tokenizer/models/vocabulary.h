// The tokens of the file's "model", as the file spells and numbers them.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include "tokenizer/steps.h"
#include "tokenizer/text.h"

namespace lumat::tokenizer {

using Id = int;

// FNV-1a, which can be continued a byte at a time.
struct Hash {
  std::uint64_t state = 0xCBF29CE484222325;

  Hash& add(std::string_view bytes) {
    for (const unsigned char byte : bytes) state = (state ^ byte) * 0x100000001B3;
    return *this;
  }
};

// Where a hash table, whose size is a power of two, starts to look for that key.
inline std::size_t first_slot(std::uint64_t key, std::size_t size) {
  return (key * 0x9E3779B97F4A7C15 >> 32) & (size - 1);
}

// All tokens lie in one string, and are found by open addressing, so that loading allocates little.
class Vocabulary {
 public:
  // An object of ids, a list of tokens, or a list of [token, score].
  explicit Vocabulary(const Json& json) {
    if (json.kind() == Json::Kind::list) {
      for (std::size_t id = 0; id < json.size(); ++id) {
        const Json entry = json.item(id);
        add((entry.kind() == Json::Kind::list && entry.size() == 2 ? entry.item(0) : entry)
                .string());
      }
    } else {
      for (const std::string_view token : in_order_of_ids(json.members())) add(token);
    }
    if (!is_utf8(spellings_)) fail("the vocabulary is not UTF-8");
    spellings_.shrink_to_fit();
    is_special_.resize(size());
    slots_.assign(std::bit_ceil(2 * starts_.size()), kFree);
    for (Id id = 0; id < size(); ++id) slots_[slot_of(token(id), Hash().add(token(id)))] = id;
  }

  Id size() const { return static_cast<Id>(starts_.size() - 1); }

  std::string_view token(Id id) const {
    return {spellings_.data() + starts_[id], starts_[id + 1] - starts_[id]};
  }

  // Of two equal tokens, the later one.
  std::optional<Id> find(std::string_view token) const { return find(token, Hash().add(token)); }
  std::optional<Id> find(std::string_view token, Hash hash) const {
    const Id id = slots_[slot_of(token, hash)];
    return id == kFree ? std::nullopt : std::optional(id);
  }

  Id id(std::string_view token) const {
    const std::optional<Id> found = find(token);
    if (!found) fail("the vocabulary lacks ", excerpt(token));
    return *found;
  }

  // Plain text must not become a special token, so a model joins characters to one only where
  // `allows_special`. A single character has no other spelling.
  void make_special(Id id) { is_special_[id] = count_characters(token(id)) > 1; }
  bool may_build(Id id, bool allows_special) const { return allows_special || !is_special_[id]; }

 private:
  static constexpr Id kFree = -1;

  static std::vector<std::string_view> in_order_of_ids(const std::vector<Json>& entries) {
    std::vector<std::string_view> tokens(entries.size());
    std::vector<bool> is_taken(entries.size());
    for (const Json& entry : entries) {
      const Id id = entry.whole_number();
      if (id >= std::ssize(entries) || is_taken[id]) {
        fail("the vocabulary must use each id from 0 to ", entries.size() - 1, " once, but ",
             excerpt(entry.key()), " has ", id);
      }
      is_taken[id] = true;
      tokens[id] = entry.key();
    }
    return tokens;
  }

  void add(std::string_view token) {
    spellings_ += token;
    starts_.push_back(spellings_.size());
  }

  // The slot that holds the token, or else the free one where it belongs.
  std::size_t slot_of(std::string_view wanted, Hash hash) const {
    std::size_t slot = first_slot(hash.state, slots_.size());
    while (slots_[slot] != kFree && token(slots_[slot]) != wanted) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  std::string spellings_;
  std::vector<std::uint32_t> starts_{0};  // by id, and then the end
  std::vector<Id> slots_;
  std::vector<bool> is_special_;
};

}  // namespace lumat::tokenizer
