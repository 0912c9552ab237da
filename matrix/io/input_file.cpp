#include "matrix/io/input_file.h"

namespace lumat::io {

std::string ByteSource::read_text(Index bytes, const char* part) {
  if (bytes > remaining()) fail("the file ends within its ", part);
  std::string text(bytes, '\0');
  read(text.data(), bytes, part);
  return text;
}

// Without O_NONBLOCK, a named pipe would wait for its writer before it could be refused.
InputFile::InputFile(const std::string& path)
    : InputFile(Descriptor(path, O_RDONLY | O_NONBLOCK)) {}

InputFile::InputFile(Descriptor file) : file_(std::move(file)) {
  struct stat status {};
  check_errno(file_.is_open() && fstat(file_.number(), &status) == 0);
  if (S_ISDIR(status.st_mode)) fail(std::strerror(EISDIR));
  if (!S_ISREG(status.st_mode)) fail("not a regular file; pipes and devices cannot be read");
  size_ = status.st_size;
  buffer_.resize(std::min(size_, kFileBufferBytes));
}

Index InputFile::read_some(char* to, Index bytes) const {
  const Index count = pread(file_.number(), to, std::min(bytes, remaining()), position_);
  check_errno(count >= 0);
  if (count == 0) fail("the file shrank while being read");
  return count;
}

std::string_view InputFile::buffered() {
  if (position_ < buffer_start_ || position_ >= buffer_end_) {
    buffer_end_ = position_ + read_some(buffer_.data(), std::ssize(buffer_));
    buffer_start_ = position_;
  }
  return {&buffer_[position_ - buffer_start_], static_cast<std::size_t>(buffer_end_ - position_)};
}

void InputFile::seek(Index position) {
  if (position > size_) fail("the offset ", position, " is beyond the file's ", size_, " bytes");
  position_ = position;
}

void InputFile::read(void* to, Index bytes, const char* part) {
  if (bytes > remaining()) fail("the file ends within its ", part);
  for (char* next = static_cast<char*>(to); bytes > 0;) {
    const Index count = bytes >= kFileBufferBytes
                            ? read_some(next, bytes)
                            : static_cast<Index>(buffered().copy(next, bytes));
    next += count;
    position_ += count;
    bytes -= count;
  }
}

int InputFile::get() {
  const int byte = peek();
  if (byte != EOF) ++position_;
  return byte;
}

int InputFile::peek() {
  return remaining() == 0 ? EOF : static_cast<unsigned char>(buffered().front());
}

bool InputFile::skip(std::string_view expected) {
  const auto length = static_cast<Index>(expected.size());
  if (length > remaining() || peek() != static_cast<unsigned char>(expected[0])) return false;
  if (read_text(length, "data") == expected) return true;
  seek(position_ - length);
  return false;
}

Index InputFile::line_number() {
  const Index end = position_;
  Index line = 1;
  for (seek(0); position_ < end;) {
    if (get() == '\n' && position_ < end) ++line;
  }
  return line;
}

}  // namespace lumat::io
