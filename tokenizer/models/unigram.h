// Unigram: of all ways to cut a word into tokens, the one with the highest sum of scores.
#pragma once

#include "tokenizer/models/model.h"

namespace lumat::tokenizer {

class Unigram : public Model {
 public:
  Unigram(const Vocabulary& vocabulary, const Json& model, const Json& lists)
      : vocabulary_(vocabulary),
        byte_fallback_(vocabulary, model),
        unknown_(model["unk_id"].whole_number()),
        scores_(lists["scores"].is_null() ? scores_in(lists["vocab"])
                                          : read_scores(lists["scores"], vocabulary)),
        may_go_on_(std::bit_ceil(32 * scores_.size())) {
    constexpr double kUnknownPenalty = 10;
    if (unknown_ >= vocabulary.size()) fail("no token has the unk_id ", unknown_);
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    for (Id id = 0; id < vocabulary.size(); ++id) index_prefixes(vocabulary.token(id));
  }

  void encode(std::string_view word, bool allows_special,
              std::vector<Token>& tokens) const override {
    const std::vector<Path> best = best_paths(word, allows_special);
    const std::size_t first = tokens.size();
    for (std::uint32_t end = word.size(), begin; end > 0; end = begin) {
      const Id id = best[end].id;
      begin = best[end].begin;
      // A run of unknown characters is one token.
      while (id == unknown_ && begin > 0 && best[begin].id == unknown_) begin = best[begin].begin;
      if (id == unknown_ && byte_fallback_.covers(word.substr(begin, end - begin))) {
        for (std::size_t at = end; at > begin; --at) {
          tokens.push_back({byte_fallback_.id_of(word[at - 1]), begin, end});
        }
      } else {
        tokens.push_back({id, begin, end});
      }
    }
    std::reverse(tokens.begin() + first, tokens.end());
  }

  std::vector<double> scores() const override { return scores_; }

 private:
  static constexpr Id kNone = -1;

  // The best way to some position, and its last token.
  struct Path {
    double score = 0;
    Id id = kNone;
    std::uint32_t begin = 0;
  };

  // The tokenizers library reads a number as its digits divided by a power of ten, which can be
  // wrong in the last bit. That decides between cuts such as "+ ++" and "++ +".
  static double as_the_library_reads(double score) {
    char text[22];  // so the power of ten is exact, and a longer number stays as it is
    const auto [end, error] = std::to_chars(text, std::end(text), score, std::chars_format::fixed);
    if (error != std::errc() || std::abs(score) > 1e15) return score;
    std::uint64_t digits = 0;
    double divisor = 0;  // until the point
    for (const char character : std::string_view(text, end)) {
      divisor = character == '.' ? 1 : 10 * divisor;
      if (character >= '0') digits = 10 * digits + (character - '0');
    }
    return std::copysign(static_cast<double>(digits) / std::max(divisor, 1.0), score);
  }

  static std::vector<double> scores_in(const Json& vocab) {
    std::vector<double> scores(vocab.size());
    for (std::size_t id = 0; id < scores.size(); ++id) {
      if (vocab.item(id).size() != 2) fail("each entry of \"vocab\" must be a token and its score");
      scores[id] = as_the_library_reads(vocab.item(id).item(1).number());
    }
    return scores;
  }

  std::size_t bit_of(Hash hash) const { return first_slot(hash.state, may_go_on_.size()); }

  void index_prefixes(std::string_view token) {
    Hash hash;
    for_each_character(token, [&](char32_t, std::size_t begin, std::size_t end) {
      if (begin > 0) may_go_on_[bit_of(hash)] = true;
      hash.add(token.substr(begin, end - begin));
    });
    longest_token_ = std::max(longest_token_, token.size());
  }

  // Viterbi's algorithm. Of two equal paths, the one whose last token is longer wins.
  std::vector<Path> best_paths(std::string_view word, bool allows_special) const {
    std::vector<Path> best(word.size() + 1);
    for_each_character(word, [&](char32_t, std::uint32_t begin, std::size_t first_end) {
      const auto offer = [&](Id id, double own_score, std::size_t end) {
        const double score = best[begin].score + own_score;
        if (best[end].id == kNone || score > best[end].score) best[end] = {score, id, begin};
      };
      Hash hash;
      for (std::size_t at = begin, end; at < word.size(); at = end) {
        end = end_of_character(word, at);
        hash.add(word.substr(at, end - at));
        const std::optional<Id> id = vocabulary_.find(word.substr(begin, end - begin), hash);
        if (id && vocabulary_.may_build(*id, allows_special)) {
          offer(*id, scores_[*id], end);
        } else if (end == first_end) {
          offer(unknown_, unknown_score_, end);
        }
        if (!may_go_on_[bit_of(hash)] || end - begin >= longest_token_) break;
      }
    });
    return best;
  }

  const Vocabulary& vocabulary_;
  ByteFallback byte_fallback_;
  Id unknown_;
  std::vector<double> scores_;
  double unknown_score_;
  // In place of a trie: by its hash, whether a text may be the start of a longer token.
  std::vector<bool> may_go_on_;
  std::size_t longest_token_ = 0;
};

}  // namespace lumat::tokenizer
