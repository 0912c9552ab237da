// Replaces a file atomically: the bytes go to a new file beside it, which commit() renames.
#pragma once

#include "matrix/io/descriptor.h"

namespace lumat::io {

class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Without a commit, the old file stays as it was.
  ~OutputFile();

  // Of the file that is replaced, with links resolved.
  const std::string& path() const { return path_; }
  Index position() const { return position_; }

  void write(const void* from, Index bytes);
  void write(std::string_view text) { write(text.data(), static_cast<Index>(text.size())); }
  template <class T>
  void write_value(T value) {
    write(&value, sizeof(T));
  }
  // Row by row and little-endian, from any device.
  void write_elements(const Matrix& matrix);

  void flush();
  // For a file that would mislead if it outlasted another, which is committed first.
  void remove_old();
  void commit();

 private:
  void write_through(std::string_view bytes);

  std::string path_;
  std::string partial_path_;
  Descriptor file_;
  std::string buffer_;
  Index position_ = 0;
};

}  // namespace lumat::io
