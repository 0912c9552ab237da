// What the decoders give: a picture as it is stored, before it is turned upright.
#pragma once

#include "matrix/io/input_file.h"

namespace lumat::io {

struct Bitmap {
  using Pixel = std::array<std::uint8_t, 4>;  // red, green, blue and alpha

  // Refuses too many pixels before it takes their memory.
  Bitmap(Index height, Index width);

  std::uint8_t* line(Index y) const { return pixels[y * width].data(); }

  Index height;
  Index width;
  std::unique_ptr<Pixel[]> pixels;
  std::string exif;  // from its TIFF header on
};

Bitmap decode_png(InputFile& file);
Bitmap decode_jpeg(InputFile& file);

}  // namespace lumat::io
