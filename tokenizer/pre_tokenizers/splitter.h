// Cuts a text into words at the matches of some delimiter.
#pragma once

#include "tokenizer/steps.h"
#include "tokenizer/text.h"

namespace lumat::tokenizer {

// What becomes of a match.
enum class Behavior { removed, isolated, merged_with_previous, merged_with_next, contiguous };

inline Behavior behavior_named(std::string_view name) {
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::merged_with_previous;
  if (name == "MergedWithNext") return Behavior::merged_with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  fail_unsupported("Split behavior", name);
}

class Splitter {
 public:
  // With `inverts`, what lies between the matches is the delimiter.
  Splitter(TextView text, const TextSink& on_word, Behavior behavior, bool inverts = false)
      : text_(text), on_word_(on_word), behavior_(behavior), inverts_(inverts) {}

  // Matches come in order, and `finish` follows them.
  void add_match(std::size_t begin, std::size_t end) {
    add_segment(begin, inverts_);
    add_segment(end, !inverts_);
  }

  void finish() {
    add_segment(text_.size(), inverts_);
    end_word();
  }

 private:
  bool continues_word(bool is_delimiter) const {
    switch (behavior_) {
      case Behavior::merged_with_previous: return is_delimiter && !after_delimiter_;
      case Behavior::merged_with_next: return after_delimiter_ && !is_delimiter;
      case Behavior::contiguous: return is_delimiter == after_delimiter_;
      default: return false;
    }
  }

  void add_segment(std::size_t end, bool is_delimiter) {
    if (end == end_) return;
    if (!continues_word(is_delimiter)) end_word();
    end_ = end;
    after_delimiter_ = is_delimiter;
    if (is_delimiter && behavior_ == Behavior::removed) begin_ = end;
  }

  void end_word() {
    if (begin_ < end_) on_word_(text_.slice(begin_, end_));
    begin_ = end_;
  }

  TextView text_;
  const TextSink& on_word_;
  Behavior behavior_;
  bool inverts_;
  std::size_t begin_ = 0;  // of the unfinished word
  std::size_t end_ = 0;
  bool after_delimiter_ = false;
};

}  // namespace lumat::tokenizer
