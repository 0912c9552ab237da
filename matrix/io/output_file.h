// Replaces a file atomically: the bytes go to a new file beside it, which commit() renames.
#pragma once

#include "matrix/io/descriptor.h"

namespace lumat::io {

class OutputFile {
 public:
  // Also removes what killed saves of the same path have left.
  explicit OutputFile(const std::string& path);
  // Not atomic: its bytes go out as they are flushed.
  static OutputFile standard_output();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Without a commit, the old file stays as it was.
  ~OutputFile();

  // Of the file that is replaced, with links resolved.
  const std::string& path() const { return path_; }
  bool is_stream() const { return path_.empty(); }
  Index position() const { return position_; }
  Index size() const { return size_; }
  void seek(Index position);

  void write(const void* from, Index bytes);
  void write(std::string_view text) { write(text.data(), static_cast<Index>(text.size())); }
  template <class T>
  void write_value(T value) {
    write(&value, sizeof(T));
  }
  // Row by row and little-endian, from any device.
  void write_elements(const Matrix& matrix);

  void flush();
  // Deletes the file that commit() would replace, for when a stale one is worse than none.
  void remove_old();
  void commit();

 private:
  explicit OutputFile(Descriptor stream) : file_(std::move(stream)) {}

  void write_buffer();

  std::string path_;
  std::string partial_path_;
  Descriptor file_;
  std::string buffer_;
  Index position_ = 0;
  Index size_ = 0;
};

}  // namespace lumat::io
