#include "matrix/io/image/bitmap.h"
#include "matrix/io/optional_library.h"

// jpeglib.h needs <cstdio> before it, and jerror.h needs jpeglib.h.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace lumat::io {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr std::string_view kExifMark("Exif\0\0", 6);
// A progressive picture has about ten. Each takes a pass over all pixels, however short it is.
constexpr int kMostScans = 100;

struct Libjpeg {
  // Debian builds libjpeg-turbo with the interface of version 6b, and Ubuntu with that of 8.
  OptionalLibrary library{{JPEG_LIB_VERSION == 62 ? "libjpeg.so.62" : "libjpeg.so.8"},
                          "JPEG files need libjpeg-turbo; install the package libjpeg-dev"};
  LUMAT_IMPORT(jpeg_CreateDecompress);
  LUMAT_IMPORT(jpeg_destroy_decompress);
  LUMAT_IMPORT(jpeg_mem_src);
  LUMAT_IMPORT(jpeg_read_header);
  LUMAT_IMPORT(jpeg_read_scanlines);
  LUMAT_IMPORT(jpeg_save_markers);
  LUMAT_IMPORT(jpeg_start_decompress);
  LUMAT_IMPORT(jpeg_std_error);
};

const Libjpeg& libjpeg() {
  static const Libjpeg kFunctions;
  return kFunctions;
}

// libjpeg only asks that this does not return, so an exception serves as well as a longjmp.
void raise(jpeg_common_struct* decoder) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  decoder->err->format_message(decoder, message.data());
  fail("a damaged or unsupported JPEG file: ", message.data());
}

// After these warnings libjpeg would make pixels up. The others are about harmless oddities.
void raise_if_pixels_are_lost(jpeg_common_struct* decoder, int) {
  switch (decoder->err->msg_code) {
    case JWRN_JPEG_EOF: fail("the file ends within its picture");
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC: return raise(decoder);
    default: return;
  }
}

void limit_scans(jpeg_common_struct* decoder) {
  if (reinterpret_cast<jpeg_decompress_struct*>(decoder)->input_scan_number > kMostScans) {
    fail("the picture has more than ", kMostScans, " scans");
  }
}

std::string exif_among(const jpeg_marker_struct* marker) {
  for (; marker != nullptr; marker = marker->next) {
    const std::string data(marker->data, marker->data + marker->data_length);
    if (data.starts_with(kExifMark)) return data.substr(kExifMark.size());
  }
  return "";
}

// The four inks are stored inverted, as Photoshop does it, so 255 is no ink.
void convert_inks(const Bitmap& bitmap) {
  for (Bitmap::Pixel& pixel : std::span(bitmap.pixels.get(), bitmap.height * bitmap.width)) {
    const int black = pixel.back();
    for (std::uint8_t& value : pixel) value = (value * black + 127) / 255;
    pixel.back() = 255;
  }
}

}  // namespace

Bitmap decode_jpeg(InputFile& file, DType dtype) {
  const Libjpeg& lib = libjpeg();
  const std::string bytes = file.read_text(file.size(), "picture");
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  jpeg_decompress_struct decoder{};
  decoder.err = lib.jpeg_std_error(&errors);
  errors.error_exit = raise;
  errors.emit_message = raise_if_pixels_are_lost;
  progress.progress_monitor = limit_scans;
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(
      &decoder, lib.jpeg_destroy_decompress);
  lib.jpeg_CreateDecompress(&decoder, JPEG_LIB_VERSION, sizeof decoder);
  decoder.progress = &progress;
  lib.jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  lib.jpeg_save_markers(&decoder, kExifMarker, 0xFFFF);
  lib.jpeg_read_header(&decoder, TRUE);

  Bitmap bitmap(decoder.image_height, decoder.image_width, dtype, file);
  bitmap.exif = exif_among(decoder.marker_list);
  const bool has_inks = decoder.out_color_space == JCS_CMYK;
  if (!has_inks) decoder.out_color_space = JCS_EXT_RGBA;
  lib.jpeg_start_decompress(&decoder);
  for (Index y = 0; y < bitmap.height; ++y) {
    std::uint8_t* line = bitmap.line(y);
    lib.jpeg_read_scanlines(&decoder, &line, 1);
  }
  if (has_inks) convert_inks(bitmap);
  return bitmap;
}

}  // namespace lumat::io
