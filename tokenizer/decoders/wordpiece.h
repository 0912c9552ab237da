// WordPiece's decoder: a token that starts a word gets a space, and any other loses its prefix.
#pragma once

#include "json/json.h"
#include "tokenizer/utf8.h"

namespace lumat::tokenizer {

class WordPieceDecoder {
 public:
  explicit WordPieceDecoder(const Json& json)
      : prefix_(json["prefix"].string()), cleans_up_(json["cleanup"].boolean()) {}

  void operator()(std::string& token, bool is_first) const {
    static constexpr std::pair<std::string_view, std::string_view> kCleanups[] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    if (!is_first) token = token.starts_with(prefix_) ? token.substr(prefix_.size()) : " " + token;
    if (!cleans_up_) return;
    for (const auto& [from, to] : kCleanups) replace_all(token, from, to);
  }

 private:
  std::string prefix_;
  bool cleans_up_;
};

}  // namespace lumat::tokenizer
