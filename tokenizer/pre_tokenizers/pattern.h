// The regular expressions that split a text for byte-level BPE.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>

#include "tokenizer/pre_tokenizers/splitter.h"
#include "tokenizer/unicode.h"

namespace lumat::tokenizer {

class Pattern {
 public:
  static constexpr std::string_view kGpt2 =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  static constexpr std::string_view kLlama3 =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
      R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  static constexpr std::string_view kQwen2 =
      R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
      R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  static constexpr std::string_view kTekken =
      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|)"
      R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}|)"
      R"( ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

  // Patterns are written for Oniguruma. These are known to mean the same to PCRE2, to match at
  // every position, and to take linear time.
  explicit Pattern(std::string_view source) {
    if (source != kGpt2 && source != kLlama3 && source != kQwen2 && source != kTekken) {
      fail_unsupported("splitting pattern", source);
    }
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(bytes_of(source), source.size(),
                              PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr),
                pcre2_code_free);
    if (!code_) fail("PCRE2 cannot compile the splitting pattern (error ", error, ")");
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // if this fails, PCRE2 interprets
    context_.reset(pcre2_match_context_create(nullptr), pcre2_match_context_free);
    if (!context_) throw std::bad_alloc();
    pcre2_set_match_limit(context_.get(), UINT32_MAX);
  }

  void find_matches(std::string_view text, Splitter& splitter) const {
    const std::string subject = with_old_characters(text);
    const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (!match) throw std::bad_alloc();
    for (std::size_t start = 0; start < text.size();) {
      const int status = pcre2_match(code_.get(), bytes_of(subject), subject.size(), start,
                                     PCRE2_NO_UTF_CHECK, match.get(), context_.get());
      if (status < 0) fail("PCRE2 cannot split the text (error ", status, ")");
      const std::size_t end = pcre2_get_ovector_pointer(match.get())[1];
      splitter.add_match(start, end);
      start = end;
    }
  }

 private:
  static PCRE2_SPTR bytes_of(std::string_view text) {
    return reinterpret_cast<PCRE2_SPTR>(text.data());
  }

  static const char32_t* old_characters_like(char32_t character) {
    switch (pattern_class(character)) {
      case PatternClass::uppercase: return U"Ḁ𝐀";
      case PatternClass::lowercase: return U"ḁ𝐚";
      case PatternClass::other_letter: return U"一𠀀";
      case PatternClass::mark: return U"\u20D0\U0001D167";
      case PatternClass::number: return U"①𝟎";
      default: return U"•𝄞";
    }
  }

  // PCRE2 lacks Unicode's latest additions, which take three or four bytes. So each such character
  // is replaced by an old one of the same class and length.
  static std::string with_old_characters(std::string_view text) {
    std::string result;
    while (!text.empty()) {
      char32_t character = take_character(text);
      if (character >= 0x800 && !is_space(character)) {
        character = old_characters_like(character)[character >= 0x10000];
      }
      append_character(result, character);
    }
    return result;
  }

  std::shared_ptr<pcre2_code> code_;
  std::shared_ptr<pcre2_match_context> context_;
};

}  // namespace lumat::tokenizer
