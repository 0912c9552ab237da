// A regular file that is being read, or standard input. What a header announces can be checked
// against the bytes that are there, before memory is taken for it.
#pragma once

#include <cstdio>
#include <vector>

#include "matrix/io/decoded_size.h"
#include "matrix/io/descriptor.h"

namespace lumat::io {

class ByteSource {
 public:
  // No more than this many bytes can still be read.
  virtual Index remaining() const = 0;
  // False if fewer bytes can still be read. A stream waits until it knows.
  virtual bool has(Index bytes) { return bytes <= remaining(); }
  // `part` names what is being read, for the error if the file ends first.
  virtual void read(void* to, Index bytes, const char* part) = 0;

  std::string read_text(Index bytes, const char* part);
  template <class T>
  T read_value(const char* part) {
    T value{};
    read(&value, sizeof(T), part);
    return value;
  }

  DecodedSize& decoded() { return decoded_; }

 protected:
  ~ByteSource() = default;

 private:
  DecodedSize decoded_;
};

class InputFile final : public ByteSource {
 public:
  explicit InputFile(const std::string& path);
  explicit InputFile(Descriptor file);
  // A stream: its size is what has arrived so far, all of which it holds until forget_earlier().
  // It reads ahead, so a process can open it only once.
  static InputFile standard_input();

  const Descriptor& descriptor() const { return file_; }
  Index size() const { return size_; }
  Index position() const { return position_; }
  Index remaining() const override { return size_ - position_; }
  bool has(Index bytes) override { return bytes <= remaining() || receive(bytes); }
  void seek(Index position);
  void check_not_shrunk() const;
  // Promises that no seek goes before the present position.
  void forget_earlier();

  void read(void* to, Index bytes, const char* part) override;
  // These two give EOF at the end.
  int get() {
    const int byte = peek();
    if (byte != EOF) ++position_;
    return byte;
  }
  int peek() {
    if (is_buffered()) return static_cast<unsigned char>(buffer_[position_ - buffer_start_]);
    return has(1) ? static_cast<unsigned char>(buffered().front()) : EOF;
  }
  // Moves past `expected` if that is what comes next.
  bool skip(std::string_view expected);

  // The line, from 1, of the byte that was read last. It reads the file again, so it is for errors.
  Index line_number();

 private:
  InputFile() = default;

  bool is_buffered() const { return position_ >= buffer_start_ && position_ < buffer_end_; }
  // Waits until so many bytes remain, and returns false if they never will.
  bool receive(Index bytes);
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
  bool is_stream_ = false;
  Index forgotten_lines_ = 0;
};

template <class... Parts>
[[noreturn]] void fail_in_text(InputFile& file, const Parts&... parts) {
  fail("line ", file.line_number(), ": ", parts...);
}

}  // namespace lumat::io
