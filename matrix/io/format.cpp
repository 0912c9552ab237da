#include "matrix/io/format.h"

namespace lumat::io {

Format format_by_name(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  for (char& letter : name) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  for (std::size_t i = 0; i < kFormatNames.size(); ++i) {
    if (name.ends_with(join(".", kFormatNames[i]))) return static_cast<Format>(i);
  }
  // IDX has no one extension: MNIST's files end in -idx3-ubyte.gz.
  if (name.find(".idx") != std::string::npos || name.find("-idx") != std::string::npos) {
    return Format::idx;
  }
  if (name.ends_with(".gz")) fail("only IDX files can be gzipped; use the file uncompressed");
  if (name.ends_with(".npz")) fail("an .npz is a zip archive; use the .npy files in it");
  fail(R"(the name does not tell the format; give it as opts.format, such as "csv" or "idx")");
}

}  // namespace lumat::io
