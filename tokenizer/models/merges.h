// Which neighbouring tokens BPE joins, and in which order.
#pragma once

#include "tokenizer/models/model.h"

namespace lumat::tokenizer {

struct Merge {
  static constexpr int kNone = -1;

  int rank = kNone;  // the lowest comes first
  Id id = 0;         // of the result
};

// A tokenizer.json lists the merges. SentencePiece gives each token a score instead, and joins any
// two whose text is a token, the best first.
class Merges {
 public:
  Merges(const Vocabulary& vocabulary, const Json& lists) : vocabulary_(vocabulary) {
    if (lists["merges"].is_null() && !lists["scores"].is_null()) {
      scores_ = read_scores(lists["scores"], vocabulary);
      rank_by_scores();
    } else {
      read_list(lists["merges"]);
    }
  }

  Merge find(Id left, Id right) const {
    if (!slots_.empty()) return slots_[slot_of({left, right})].merge;
    const std::optional<Id> id = vocabulary_.find(text_of(left, right));
    return id ? Merge{ranks_[*id], *id} : Merge{};
  }

  // In the order of their ranks.
  std::vector<std::array<Id, 2>> pairs() const {
    std::vector<Slot> taken = slots_;
    std::erase_if(taken, [](const Slot& slot) { return slot.merge.rank == Merge::kNone; });
    std::ranges::sort(taken, {}, [](const Slot& slot) { return slot.merge.rank; });
    std::vector<std::array<Id, 2>> pairs(taken.size());
    std::ranges::transform(taken, pairs.begin(), &Slot::pair);
    return pairs;
  }

  const std::vector<double>& scores() const { return scores_; }

 private:
  struct Slot {
    std::array<Id, 2> pair{};
    Merge merge;
  };

  std::string text_of(Id left, Id right) const {
    std::string text(vocabulary_.token(left));
    text += vocabulary_.token(right);
    return text;
  }

  // The slot that holds the pair, or else the free one where it belongs.
  std::size_t slot_of(std::array<Id, 2> pair) const {
    const auto key = std::bit_cast<std::uint64_t>(pair);
    std::size_t slot = first_slot(key ^ key >> 29, slots_.size());
    while (slots_[slot].merge.rank != Merge::kNone &&
           std::bit_cast<std::uint64_t>(slots_[slot].pair) != key) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  // A merge is "left right", or in later files ["left", "right"].
  static std::pair<std::string_view, std::string_view> parts_of(const Json& merge) {
    if (merge.kind() == Json::Kind::list) {
      if (merge.size() == 2) return {merge.item(0).string(), merge.item(1).string()};
    } else if (const auto space = merge.string().find(' '); space != std::string_view::npos) {
      return {merge.string().substr(0, space), merge.string().substr(space + 1)};
    }
    fail("each merge must have two tokens");
  }

  void read_list(const Json& merges) {
    const int count = static_cast<int>(merges.size());
    slots_.resize(std::bit_ceil(2 * merges.size() + 1));
    for (int rank = 0; rank < count; ++rank) {
      const auto [left, right] = parts_of(merges.item(rank));
      const std::array pair{vocabulary_.id(left), vocabulary_.id(right)};
      slots_[slot_of(pair)] = {pair, {rank, vocabulary_.id(text_of(pair[0], pair[1]))}};
    }
  }

  // Equal scores have the same rank.
  void rank_by_scores() {
    std::vector<double> sorted = scores_;
    std::ranges::stable_sort(sorted, std::greater());
    for (const double score : scores_) {
      ranks_.push_back(std::ranges::lower_bound(sorted, score, std::greater()) - sorted.begin());
    }
  }

  const Vocabulary& vocabulary_;
  std::vector<Slot> slots_;     // of the listed merges
  std::vector<double> scores_;  // by id, if there is no list
  std::vector<int> ranks_;
};

}  // namespace lumat::tokenizer
