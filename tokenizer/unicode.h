// The properties of characters, as the tokenizers library sees them.
#pragma once

#include <string>
#include <string_view>

namespace lumat::tokenizer {

bool is_space(char32_t character);

// \p{L} and \p{N} in a splitting pattern.
bool is_letter(char32_t character);
bool is_number(char32_t character);

// What the pre-tokenizer Digits splits at.
bool is_numeric(char32_t character);

// BERT's classes.
bool is_punctuation(char32_t character);
bool is_control(char32_t character);
bool is_accent(char32_t character);
bool is_chinese(char32_t character);

std::u32string lowercased(std::u32string_view text);

// NFD, or NFKD if `compatibility`. Composing the result gives NFC or NFKC.
std::u32string decomposed(std::u32string_view text, bool compatibility);
std::u32string composed(std::u32string_view text);

}  // namespace lumat::tokenizer
