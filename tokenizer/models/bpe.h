// BPE: a word starts as a token for each character. Then the neighbours whose merge has the lowest
// rank are joined, the leftmost first, until no pair has a merge.
#pragma once

#include <queue>
#include <span>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/models/merges.h"

namespace lumat::tokenizer {

class Bpe : public Model {
 public:
  Bpe(const Vocabulary& vocabulary, const Json& model, const Json& lists)
      : vocabulary_(vocabulary),
        merges_(vocabulary, lists),
        byte_fallback_(vocabulary, model),
        fuses_unknown_(model["fuse_unk"].boolean_or(false)),
        prefers_whole_words_(model["ignore_merges"].boolean_or(false)) {
    for (const char* option : {"continuing_subword_prefix", "end_of_word_suffix"}) {
      if (!model[option].string_or("").empty()) fail_unsupported("BPE option", option);
    }
    if (!model["dropout"].is_null() && model["dropout"].number() != 0) {
      fail_unsupported("BPE option", "dropout");
    }
    for (char32_t character = 0; character < common_ids_.size(); ++character) {
      common_ids_[character] = vocabulary.find(to_utf8({&character, 1}));
    }
    // A byte-level vocabulary that has all bytes may name one that it lacks.
    const auto has_token = [&](char32_t character) { return common_ids_[character].has_value(); };
    if (const Json name = model["unk_token"]; !name.is_null()) {
      unknown_ = std::ranges::all_of(kByteAlphabet, has_token) ? vocabulary.find(name.string())
                                                               : vocabulary.id(name.string());
    }
  }

  // A long word is merged a window at a time, which takes linear time and stays in the cache. Each
  // window begins with the last few tokens so far. If the first of those comes out as it was, no
  // merge can reach across its start, so the tokens before it stand. If not, twice as many are
  // taken back, and as much new text is taken on.
  void encode(std::string_view word, bool allows_special,
              std::vector<Token>& tokens) const override {
    constexpr std::size_t kWindow = 128, kOverlap = 2;
    if (const auto id = prefers_whole_words_ ? vocabulary_.find(word) : std::nullopt;
        id && vocabulary_.may_build(*id, allows_special)) {
      return tokens.push_back({*id, 0, static_cast<std::uint32_t>(word.size())});
    }
    const std::vector<Token> characters = characters_of(word);
    const std::size_t first = tokens.size();
    std::size_t done = std::min(kWindow, characters.size());
    merge(std::span(characters).first(done), allows_special, tokens);
    while (done < characters.size()) {
      std::size_t kept = tokens.size();
      for (std::size_t overlap = kOverlap;; overlap *= 2) {
        kept -= std::min(overlap, kept - first);
        const Token before = tokens[kept];
        const std::size_t start =
            std::ranges::lower_bound(characters, before.begin, {}, &Token::begin) -
            characters.begin();
        done = std::min(done + std::max(kWindow, done - start), characters.size());
        tokens.resize(kept);
        merge(std::span(characters).subspan(start, done - start), allows_special, tokens);
        if (kept == first || tokens[kept].end == before.end) break;
      }
    }
  }

  std::vector<std::array<Id, 2>> merges() const override { return merges_.pairs(); }
  std::vector<double> scores() const override { return merges_.scores(); }

 private:
  // A token in the linked list of a window.
  struct Symbol {
    Token token;
    int previous;
    int next;
    Merge with_next;
  };

  // As in the tokenizers library, a character without any token is dropped, and takes no room.
  std::vector<Token> characters_of(std::string_view word) const {
    std::vector<Token> characters;
    characters.reserve(word.size());
    const auto add = [&](Id id, std::uint32_t length) {
      const std::uint32_t begin = characters.empty() ? 0 : characters.back().end;
      characters.push_back({id, begin, begin + length});
    };
    bool after_unknown = false;
    for_each_character(word, [&](char32_t character, std::size_t begin, std::size_t end) {
      const std::string_view bytes = word.substr(begin, end - begin);
      const std::optional<Id> id =
          character < common_ids_.size() ? common_ids_[character] : vocabulary_.find(bytes);
      const bool is_unknown = !id && !byte_fallback_.covers(bytes);
      if (id) {
        add(*id, bytes.size());
      } else if (!is_unknown) {
        for (const char byte : bytes) add(byte_fallback_.id_of(byte), 1);
      } else if (unknown_ && fuses_unknown_ && after_unknown) {
        characters.back().end += bytes.size();
      } else if (unknown_) {
        add(*unknown_, bytes.size());
      }
      after_unknown = is_unknown;
    });
    return characters;
  }

  void merge(std::span<const Token> characters, bool allows_special,
             std::vector<Token>& tokens) const {
    const int end = static_cast<int>(characters.size());
    std::vector<Symbol> symbols(end);
    for (int at = 0; at < end; ++at) symbols[at] = {characters[at], at - 1, at + 1};
    std::vector<std::uint64_t> room;
    room.reserve(2 * symbols.size());
    std::priority_queue queue(std::greater<>(), std::move(room));  // of ranks, above positions
    const auto offer = [&](int at) {
      Symbol& left = symbols[at];
      left.with_next = {};
      if (left.next == end) return;
      const Merge found = merges_.find(left.token.id, symbols[left.next].token.id);
      if (found.rank == Merge::kNone || !vocabulary_.may_build(found.id, allows_special)) return;
      left.with_next = found;
      queue.push(static_cast<std::uint64_t>(found.rank) << 32 | at);
    };
    for (int at = 0; at < end; ++at) offer(at);
    while (!queue.empty()) {
      const int rank = queue.top() >> 32, at = queue.top() & 0xffffffff;
      queue.pop();
      Symbol& left = symbols[at];
      if (left.with_next.rank != rank) continue;  // one of the pair has been merged otherwise
      Symbol& right = symbols[left.next];
      right.with_next = {};
      left.token = {left.with_next.id, left.token.begin, right.token.end};
      left.next = right.next;
      if (left.next != end) symbols[left.next].previous = at;
      if (left.previous >= 0) offer(left.previous);
      offer(at);
    }
    for (int at = 0; at < end; at = symbols[at].next) tokens.push_back(symbols[at].token);
  }

  const Vocabulary& vocabulary_;
  Merges merges_;
  ByteFallback byte_fallback_;
  bool fuses_unknown_;
  bool prefers_whole_words_;
  std::optional<Id> unknown_;
  std::array<std::optional<Id>, kByteAlphabetEnd> common_ids_;  // of the first characters
};

}  // namespace lumat::tokenizer
