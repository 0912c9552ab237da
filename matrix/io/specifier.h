// What a name given for a file means: a path, "-", or one of Kaldi's, such as "ark,t:feats.txt".
#pragma once

#include "matrix/io/format.h"

namespace lumat::io {

enum class Access : std::uint8_t { load, save };

struct Specifier {
  std::string path;
  Format format;
  // How errors name it.
  std::string place;
  // What the prefix says about saving.
  std::optional<bool> is_text;
  std::optional<std::string> index_path;
};

// Whether the name is "-" or has a prefix, and so means one of Kaldi's tables.
bool names_kaldi_table(std::string_view name);

// `chosen` is the format that the caller gave. Without it or a prefix, the path must tell.
Specifier parse_specifier(const std::string& name, std::optional<Format> chosen, Access access);

// Kaldi would run such a name in a shell.
inline bool is_command(std::string_view name) {
  return trimmed(name).starts_with('|') || trimmed(name).ends_with('|');
}

}  // namespace lumat::io
