// PNG and JPEG pictures, as a viewer shows them.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

inline constexpr std::string_view kPngMark = "\x89PNG";
inline constexpr std::string_view kJpegMark = "\xFF\xD8\xFF";

struct Image {
  // One row: line after line, and each pixel's red, green and blue from 0 to 255.
  Matrix pixels;
  Index height;
  Index width;
};

// The content tells which of the two it is, since pictures often have each other's extension.
Image load_image(const std::string& path, WantedDType wanted);

}  // namespace lumat::io
