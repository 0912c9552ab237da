#include "matrix/io/image/image.h"

#include "matrix/io/image/bitmap.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr int kChannels = 3;

// How to find a shown pixel among the stored ones: swap x and y, then mirror them.
struct Orientation {
  bool swaps = false;
  bool mirrors_x = false;
  bool mirrors_y = false;
};

// Exif numbers them from 1.
constexpr Orientation kOrientations[] = {
    {false, false, false}, {false, true, false}, {false, true, true}, {false, false, true},
    {true, false, false},  {true, false, true},  {true, true, true},  {true, true, false}};

// Like a viewer, it takes damaged Exif data to say nothing.
Orientation orientation_in(std::string_view exif) {
  constexpr Index kOrientationTag = 0x112;
  constexpr Index kEntryBytes = 12;
  const bool is_big_endian = exif.starts_with("MM");
  const auto number_at = [&](Index offset, int bytes) {
    Index number = 0;
    for (int k = 0; k < bytes && offset + bytes <= std::ssize(exif); ++k) {
      number = number << 8 | std::uint8_t(exif[offset + (is_big_endian ? k : bytes - 1 - k)]);
    }
    return number;
  };
  const Index directory = number_at(4, 4);
  for (Index k = 0; k < number_at(directory, 2); ++k) {
    const Index entry = directory + 2 + k * kEntryBytes;
    const Index value = number_at(entry + 8, 2);
    if (number_at(entry, 2) == kOrientationTag && value >= 1 &&
        value <= std::ssize(kOrientations)) {
      return kOrientations[value - 1];
    }
  }
  return {};
}

int on_white(int value, int alpha) { return (value * alpha + 255 * (255 - alpha) + 127) / 255; }

Image shown(const Bitmap& bitmap) {
  const auto [swaps, mirrors_x, mirrors_y] = orientation_in(bitmap.exif);
  const Index height = swaps ? bitmap.width : bitmap.height;
  const Index width = swaps ? bitmap.height : bitmap.width;
  const Matrix pixels({1, height * width * kChannels}, {DType::float32, &Device::cpu()});
  auto* next = pixels.data<float>();
  for (Index i = 0; i < height; ++i) {
    for (Index j = 0; j < width; ++j) {
      Index y = swaps ? j : i;
      Index x = swaps ? i : j;
      if (mirrors_y) y = bitmap.height - 1 - y;
      if (mirrors_x) x = bitmap.width - 1 - x;
      const Bitmap::Pixel pixel = bitmap.pixels[y * bitmap.width + x];
      for (int c = 0; c < kChannels; ++c) *next++ = float(on_white(pixel[c], pixel.back()));
    }
  }
  return {pixels, height, width};
}

}  // namespace

Bitmap::Bitmap(Index height, Index width, DType dtype, const InputFile& file)
    : height(height), width(width) {
  at_place(join("the picture has ", height, "x", width, " pixels"), [&] {
    // A narrower dtype is converted from floats.
    const DType widest = is_compact(dtype) ? DType::float32 : dtype;
    DecodedSize(file.size()).add({height, width * kChannels}, widest);
  });
  pixels = std::make_unique_for_overwrite<Pixel[]>(height * width);
}

Image load_image(const std::string& path, WantedDType wanted) {
  InputFile file(path);
  if (file.size() == 0) fail("the file is empty");
  const std::string start = file.read_text(std::min<Index>(file.size(), 16), "header");
  const bool is_png = start.starts_with(kPngMark);
  if (!is_png && !start.starts_with(kJpegMark)) {
    fail("neither a PNG nor a JPEG picture; it starts with ", excerpt(start));
  }
  file.seek(0);
  const DType dtype = wanted.value_or(DType::float32);
  Image image = shown(is_png ? decode_png(file, dtype) : decode_jpeg(file, dtype));
  image.pixels = ops::to(image.pixels, image.pixels.placement_as(dtype));
  return image;
}

}  // namespace lumat::io
