// What the decoders give: a picture as it is stored, before it is turned upright.
#pragma once

#include "matrix/io/input_file.h"

namespace lumat::io {

struct Bitmap {
  using Pixel = std::array<std::uint8_t, 4>;  // red, green, blue and alpha

  // Refuses a picture that would pass the limit as a matrix of `dtype`, before it takes memory.
  Bitmap(Index height, Index width, DType dtype, const InputFile& file);

  std::uint8_t* line(Index y) const { return pixels[y * width].data(); }

  Index height;
  Index width;
  std::unique_ptr<Pixel[]> pixels;
  std::string exif;  // from its TIFF header on
};

Bitmap decode_png(InputFile& file, DType dtype);
Bitmap decode_jpeg(InputFile& file, DType dtype);

}  // namespace lumat::io
