// Gzipped input.
#pragma once

#include <zlib.h>

#include "matrix/io/input_file.h"

namespace lumat::io {

inline constexpr std::string_view kGzipMark = "\x1F\x8B";

// Reads a gzipped or plain file once, from start to end.
class GzipStream final : public ByteSource {
 public:
  explicit GzipStream(const std::string& path);

  Index remaining() const override;
  void read(void* to, Index bytes, const char* part) override;
  // Gives fewer bytes only at the end, where it also verifies the checksum.
  Index read_some(void* to, Index bytes);

 private:
  bool is_plain() const { return gzdirect(file_.get()) != 0; }

  std::string path_;
  Index file_size_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

// A plain file as it is. A gzipped one is unpacked into a nameless temporary file, since the
// parsers need to know the size and to go back.
InputFile open_gunzipped(const std::string& path);

}  // namespace lumat::io
