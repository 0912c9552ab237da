// The file's "decoder": turns each token into the bytes that it adds to a text. The tokenizers
// library decodes whole lists. Here each token is decoded alone, so that text can be streamed, and
// an order of steps that would need the neighbours is refused.
#pragma once

#include <functional>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/byte_tokens.h"
#include "tokenizer/decoders/wordpiece.h"
#include "tokenizer/metaspace.h"

namespace lumat::tokenizer {

class Decoder {
 public:
  explicit Decoder(const Json& json) {
    if (json.is_null()) add_spaces();
    bool has_bytes = false, is_fused = false;  // by the library's steps so far
    for (const Json& step : steps_of(json, "decoders")) {
      const std::string_view type = step["type"].string();
      if (type == "Fuse") {
        is_fused = true;
      } else if (type == "Strip" && is_fused) {
        add_strip(step);
      } else if (has_bytes || is_fused) {
        fail_unsupported("order of decoders, at", type);
      } else {
        add_step(type, step);
        has_bytes = type == "ByteFallback";
        is_fused = type == "ByteLevel";
      }
    }
  }

  std::string decode(std::string_view token, bool is_first, bool is_added) const {
    Piece piece{std::string(token), is_first, is_added};
    for (const auto& step : steps_) step(piece);
    return std::move(piece.text);
  }

 private:
  struct Piece {
    std::string text;
    bool is_first;
    bool is_added;
  };

  void add_step(std::string_view type, const Json& json) {
    if (type == "ByteFallback") {
      steps_.emplace_back([](Piece& piece) {
        if (const std::optional<char> byte = byte_of_token(piece.text)) piece.text = *byte;
      });
    } else if (type == "ByteLevel") {
      steps_.emplace_back([](Piece& piece) {
        if (!piece.is_added) piece.text = bytes_spelled_by(piece.text);
      });
    } else if (type == "Metaspace") {
      steps_.emplace_back([options = Metaspace(json)](Piece& piece) {
        const bool was_prepended = piece.is_first && options.prepend != Metaspace::Prepend::never;
        replace_all(piece.text, options.replacement, was_prepended ? "" : " ");
      });
    } else if (type == "Replace") {
      add_replace(json);
    } else if (type == "WordPiece") {
      steps_.emplace_back(
          [decode = WordPieceDecoder(json)](Piece& piece) { decode(piece.text, piece.is_first); });
    } else {
      fail_unsupported(type == "Strip" ? "order of decoders, at" : "decoder", type);
    }
  }

  void add_spaces() {
    steps_.emplace_back([](Piece& piece) {
      if (!piece.is_first) piece.text.insert(0, 1, ' ');
    });
  }

  void add_replace(const Json& json) {
    const std::string from = string_pattern_of(json), to = short_string(json["content"]);
    if (to.size() > from.size()) fail_unsupported("decoder Replace with the longer content", to);
    steps_.emplace_back([=](Piece& piece) { replace_all(piece.text, from, to); });
  }

  // It takes away the space that SentencePiece puts before a text.
  void add_strip(const Json& json) {
    if (json["start"].whole_number() != 1) fail_unsupported("Strip option", "start");
    if (json["stop"].whole_number() != 0) fail_unsupported("Strip option", "stop");
    steps_.emplace_back([content = one_character(json["content"])](Piece& piece) {
      if (piece.is_first && piece.text.starts_with(content)) piece.text.erase(0, content.size());
    });
  }

  std::vector<std::function<void(Piece&)>> steps_;
};

}  // namespace lumat::tokenizer
