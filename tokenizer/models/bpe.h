// Byte-level BPE: a word starts as a token for each byte. Then the neighbours that come first in
// the list of merges are joined, the leftmost first, until no pair is in the list.
#pragma once

#include <queue>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/models/vocabulary.h"

namespace lumat::tokenizer {

class Bpe : public Model {
 public:
  Bpe(const Vocabulary& vocabulary, const Json& model)
      : vocabulary_(vocabulary), prefers_whole_words_(model["ignore_merges"].boolean_or(false)) {
    for (const char* option : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (!model[option].string_or("").empty()) fail_unsupported("BPE option", option);
    }
    if (!model["dropout"].is_null() && model["dropout"].number() != 0) {
      fail_unsupported("BPE option", "dropout");
    }
    read_bytes(model);
    read_merges(model["merges"].list());
  }

  void encode(std::string_view word, std::vector<Id>& ids) const override {
    if (prefers_whole_words_) {
      if (const auto id = vocabulary_.find(spell_bytes(word))) return ids.push_back(*id);
    }
    std::vector<Symbol> symbols;
    symbols.reserve(word.size());
    for (const unsigned char byte : word) {
      const int position = static_cast<int>(symbols.size());
      if (const auto id = byte_ids_[byte]) symbols.push_back({*id, position - 1, position + 1});
    }
    merge(symbols);
    for (int at = 0; at < std::ssize(symbols); at = symbols[at].next) ids.push_back(symbols[at].id);
  }

 private:
  static constexpr int kNoMerge = -1;

  // A token in the linked list of a word.
  struct Symbol {
    Id id;
    int previous;
    int next;
    int rank = kNoMerge;  // of its merge with the next
  };

  static std::uint64_t pair_of(std::uint64_t first, std::uint64_t second) {
    return first << 32 | second;
  }

  // A byte without a token is dropped, unless the file names a substitute.
  void read_bytes(const Json& model) {
    for (int byte = 0; byte < 256; ++byte) {
      byte_ids_[byte] = vocabulary_.find(spell_bytes(std::string(1, static_cast<char>(byte))));
      if (byte_ids_[byte]) continue;
      if (model["byte_fallback"].boolean_or(false)) fail_unsupported("BPE option", "byte_fallback");
      if (!model["unk_token"].is_null()) fail_unsupported("BPE option", "unk_token");
    }
  }

  // A merge is "left right", or in later files ["left", "right"].
  static std::pair<std::string_view, std::string_view> parts_of(const Json& merge) {
    if (merge.kind() == Json::Kind::list) {
      const std::vector<Json> parts = merge.list();
      if (parts.size() == 2) return {parts[0].string(), parts[1].string()};
    } else if (const auto space = merge.string().find(' '); space != std::string_view::npos) {
      return {merge.string().substr(0, space), merge.string().substr(space + 1)};
    }
    fail("each merge must have two tokens");
  }

  void read_merges(const std::vector<Json>& merges) {
    ranks_.reserve(merges.size());
    for (const Json& merge : merges) {
      const auto [left, right] = parts_of(merge);
      ranks_[pair_of(vocabulary_.id(left), vocabulary_.id(right))] = std::ssize(merged_ids_);
      merged_ids_.push_back(vocabulary_.id(join(left, right)));
    }
  }

  void merge(std::vector<Symbol>& symbols) const {
    const int end = static_cast<int>(symbols.size());
    std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> queue;
    const auto offer = [&](int at) {
      Symbol& left = symbols[at];
      const auto entry =
          left.next == end ? ranks_.end() : ranks_.find(pair_of(left.id, symbols[left.next].id));
      left.rank = entry == ranks_.end() ? kNoMerge : entry->second;
      if (left.rank != kNoMerge) queue.push(pair_of(left.rank, at));
    };
    for (int at = 0; at < end; ++at) offer(at);
    while (!queue.empty()) {
      const int rank = queue.top() >> 32, at = queue.top() & 0xffffffff;
      queue.pop();
      Symbol& left = symbols[at];
      if (left.rank != rank) continue;  // one of the pair has been merged otherwise
      Symbol& right = symbols[left.next];
      right.rank = kNoMerge;
      left.id = merged_ids_[rank];
      left.next = right.next;
      if (left.next != end) symbols[left.next].previous = at;
      if (left.previous >= 0) offer(left.previous);
      offer(at);
    }
  }

  const Vocabulary& vocabulary_;
  bool prefers_whole_words_;
  std::array<std::optional<Id>, 256> byte_ids_;
  std::unordered_map<std::uint64_t, int> ranks_;  // by the pair of ids
  std::vector<Id> merged_ids_;                    // by rank
};

}  // namespace lumat::tokenizer
