// The properties of characters, as the tokenizers library sees them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lumat::tokenizer {

bool is_space(char32_t character);

// The classes that the splitting patterns tell apart.
enum class PatternClass { uppercase, lowercase, other_letter, mark, number, other };
PatternClass pattern_class(char32_t character);

// What the pre-tokenizer Digits splits at.
bool is_numeric(char32_t character);

// BERT's classes.
bool is_punctuation(char32_t character);
bool is_control(char32_t character);
bool is_accent(char32_t character);
bool is_chinese(char32_t character);

// İ gives i, without the dot that follows it.
char32_t lowercase_of(char32_t character);

// For the normal forms.
int combining_class(char32_t character);
std::u32string decomposition(char32_t character, bool compatibility);
std::optional<char32_t> composition(char32_t starter, char32_t next);

// Whether a grapheme cluster ends between the two. `state` is 0 at the start of a cluster.
bool breaks_grapheme(char32_t before, char32_t after, std::int32_t& state);

}  // namespace lumat::tokenizer
