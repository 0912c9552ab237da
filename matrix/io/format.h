// The table of file formats, and how a file's name tells which it is.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

// In the order of the table.
enum class Format : std::uint8_t {
  npy,
  safetensors,
  csv,
  tsv,
  txt,
  ark,
  scp,
  idx,
  npz,
  sharded,
  png,
  jpeg,
  kaldi,
  htk,
  nerv,
  gguf
};

struct FormatTraits {
  using Words = std::vector<std::string_view>;

  std::string_view name;  // as opts.format gives it
  Words extensions;
  bool loads_gzipped;
  // Beside those that every format takes.
  Words load_options;
  Words save_options;
};

std::span<const FormatTraits> formats();
inline const FormatTraits& traits(Format format) { return formats()[static_cast<int>(format)]; }

inline bool is_kaldi(Format format) {
  return format == Format::ark || format == Format::scp || format == Format::kaldi;
}

// Nothing if the name does not tell. For a known format that lumat does not read, it fails with
// advice on converting the file.
std::optional<Format> format_by_name(const std::string& path);

// For a name that does not tell: the formats whose first bytes do.
std::optional<Format> format_by_content(const std::string& path);

void refuse_gzipped_name(const std::string& path);

// These two fail if they cannot tell.
Format format_to_load(const std::string& path);
Format format_to_save(const std::string& path);

}  // namespace lumat::io
