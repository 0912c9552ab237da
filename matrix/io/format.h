// The file formats, and how a file's name tells which it is.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

enum class Format : std::uint8_t { npy, safetensors, csv, tsv, txt, ark, scp, idx };

// Each is also the format's extension.
inline constexpr std::array<std::string_view, 8> kFormatNames{"npy", "safetensors", "csv", "tsv",
                                                              "txt", "ark",         "scp", "idx"};

Format format_by_name(const std::string& path);

}  // namespace lumat::io
