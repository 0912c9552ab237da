// A regular file that is being read. Its size is known, so what a header announces can be checked
// before memory is taken for it.
#pragma once

#include <cstdio>
#include <vector>

#include "matrix/io/descriptor.h"

namespace lumat::io {

class ByteSource {
 public:
  // No more than this many bytes can still be read.
  virtual Index remaining() const = 0;
  // `part` names what is being read, for the error if the file ends first.
  virtual void read(void* to, Index bytes, const char* part) = 0;

  std::string read_text(Index bytes, const char* part);
  template <class T>
  T read_value(const char* part) {
    T value{};
    read(&value, sizeof(T), part);
    return value;
  }

 protected:
  ~ByteSource() = default;
};

class InputFile final : public ByteSource {
 public:
  explicit InputFile(const std::string& path);
  explicit InputFile(Descriptor file);

  Index size() const { return size_; }
  Index position() const { return position_; }
  Index remaining() const override { return size_ - position_; }
  void seek(Index position);

  void read(void* to, Index bytes, const char* part) override;
  // These two give EOF at the end.
  int get();
  int peek();
  // Moves past `expected` if that is what comes next.
  bool skip(std::string_view expected);

  // The line, from 1, of the byte that was read last. It reads the file again, so it is for errors.
  Index line_number();

 private:
  // Reads at least one byte from the position on, without moving the position.
  Index read_some(char* to, Index bytes) const;
  // The same, but from the buffer, which is refilled if it does not have the position.
  std::string_view buffered();

  Descriptor file_;
  std::vector<char> buffer_;
  Index buffer_start_ = 0;
  Index buffer_end_ = 0;
  Index size_ = 0;
  Index position_ = 0;
};

}  // namespace lumat::io
