#include <png.h>

#include "matrix/io/image/bitmap.h"
#include "matrix/io/optional_library.h"

namespace lumat::io {
namespace {

struct Libpng {
  OptionalLibrary library{{"libpng16.so.16"},
                          "PNG files need libpng; install the package libpng-dev"};
  LUMAT_IMPORT(png_create_info_struct);
  LUMAT_IMPORT(png_create_read_struct);
  LUMAT_IMPORT(png_destroy_read_struct);
  LUMAT_IMPORT(png_get_eXIf_1);
  LUMAT_IMPORT(png_get_image_height);
  LUMAT_IMPORT(png_get_image_width);
  LUMAT_IMPORT(png_get_io_ptr);
  LUMAT_IMPORT(png_read_end);
  LUMAT_IMPORT(png_read_info);
  LUMAT_IMPORT(png_read_row);
  LUMAT_IMPORT(png_set_add_alpha);
  LUMAT_IMPORT(png_set_expand);
  LUMAT_IMPORT(png_set_gray_to_rgb);
  LUMAT_IMPORT(png_set_interlace_handling);
  LUMAT_IMPORT(png_set_keep_unknown_chunks);
  LUMAT_IMPORT(png_set_read_fn);
  LUMAT_IMPORT(png_set_scale_16);
  LUMAT_IMPORT(png_set_user_limits);
};

const Libpng& libpng() {
  static const Libpng kFunctions;
  return kFunctions;
}

// libpng only asks that this does not return, so an exception serves as well as its longjmp.
void raise(png_struct*, const char* message) { fail("a damaged PNG file: ", message); }
void ignore(png_struct*, const char*) {}

void read_bytes(png_struct* png, png_byte* to, std::size_t bytes) {
  static_cast<InputFile*>(libpng().png_get_io_ptr(png))->read(to, Index(bytes), "picture");
}

struct Decoder {
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library
  ~Decoder() { libpng().png_destroy_read_struct(&png, &info, nullptr); }

  png_struct* png = libpng().png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, raise, ignore);
  png_info* info = libpng().png_create_info_struct(png);
};

}  // namespace

Bitmap decode_png(InputFile& file, DType dtype) {
  const Libpng& lib = libpng();
  const Decoder decoder;
  const auto& [png, info] = decoder;
  if (info == nullptr) throw std::bad_alloc();
  lib.png_set_read_fn(png, &file, read_bytes);
  lib.png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Bitmap has the limit
  // Of the optional chunks only transparency and Exif are read. Others could unpack to gigabytes.
  lib.png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  lib.png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<const png_byte*>("eXIf"), 1);
  lib.png_read_info(png, info);
  Bitmap bitmap(lib.png_get_image_height(png, info), lib.png_get_image_width(png, info), dtype,
                file);

  lib.png_set_expand(png);
  lib.png_set_scale_16(png);
  lib.png_set_gray_to_rgb(png);
  lib.png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
  for (int passes = lib.png_set_interlace_handling(png); passes > 0; --passes) {
    for (Index y = 0; y < bitmap.height; ++y) lib.png_read_row(png, bitmap.line(y), nullptr);
  }
  lib.png_read_end(png, info);

  png_uint_32 exif_bytes = 0;
  png_byte* exif = nullptr;
  lib.png_get_eXIf_1(png, info, &exif_bytes, &exif);
  bitmap.exif.assign(exif, exif + exif_bytes);
  return bitmap;
}

}  // namespace lumat::io
