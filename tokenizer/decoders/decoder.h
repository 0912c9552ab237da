// The file's "decoder": turns each token into the bytes that it adds to a text.
#pragma once

#include <functional>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/decoders/wordpiece.h"
#include "tokenizer/steps.h"

namespace lumat::tokenizer {

class Decoder {
 public:
  explicit Decoder(const Json& json) {
    for (const Json& step : steps_of(json, "decoders")) {
      const std::string_view type = step["type"].string();
      if (type == "WordPiece") {
        steps_.emplace_back(WordPieceDecoder(step));
      } else if (type == "ByteLevel") {
        is_byte_level_ = true;
      } else {
        fail_unsupported("decoder", type);
      }
    }
    if (steps_.size() + is_byte_level_ != 1) fail("there must be one decoder");
  }

  std::string decode(std::string token, bool is_first, bool is_added) const {
    for (const auto& step : steps_) step(token, is_first);
    return is_byte_level_ && !is_added ? bytes_spelled_by(token) : token;
  }

 private:
  std::vector<std::function<void(std::string& token, bool is_first)>> steps_;
  bool is_byte_level_ = false;
};

}  // namespace lumat::tokenizer
