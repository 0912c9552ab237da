#include "matrix/io/input_file.h"

#include <algorithm>
#include <atomic>

namespace lumat::io {
namespace {

constexpr Index kPipeBytes = 1 << 16;
constexpr std::string_view kShrunk = "the file shrank while being read";

}  // namespace

std::string ByteSource::read_text(Index bytes, const char* part) {
  if (!has(bytes)) fail("the file ends within its ", part);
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

InputFile InputFile::standard_input() {
  static std::atomic_flag is_taken;
  InputFile stream;
  stream.is_stream_ = true;
  stream.file_ = Descriptor::duplicate(STDIN_FILENO);
  if (is_taken.test_and_set()) fail("it can be read only once");
  return stream;
}

bool InputFile::receive(Index bytes) {
  while (is_stream_ && file_.is_open() && remaining() < bytes) {
    const Index held = buffer_end_ - buffer_start_;
    if (std::ssize(buffer_) < held + kPipeBytes) buffer_.resize(held + kPipeBytes);
    const Index count = ::read(file_.number(), &buffer_[held], kPipeBytes);
    if (count < 0 && errno == EINTR) continue;
    check_errno(count >= 0);
    if (count == 0) file_ = Descriptor();
    size_ = buffer_end_ += count;
  }
  return bytes <= remaining();
}

void InputFile::forget_earlier() {
  // Waiting until there is much to drop spares small entries a move of all that is read ahead.
  if (!is_stream_ || position_ - buffer_start_ < kPipeBytes) return;
  const auto kept = buffer_.begin() + (position_ - buffer_start_);
  forgotten_lines_ += std::count(buffer_.begin(), kept, '\n');
  std::copy(kept, kept + remaining(), buffer_.begin());
  buffer_start_ = position_;
}

Index InputFile::read_some(char* to, Index bytes) const {
  const Index count = pread(file_.number(), to, std::min(bytes, remaining()), position_);
  check_errno(count >= 0);
  if (count == 0) fail(kShrunk);
  return count;
}

std::string_view InputFile::buffered() {
  if (!is_buffered()) {
    buffer_end_ = position_ + read_some(buffer_.data(), std::ssize(buffer_));
    buffer_start_ = position_;
  }
  return {&buffer_[position_ - buffer_start_], static_cast<std::size_t>(buffer_end_ - position_)};
}

void InputFile::seek(Index position) {
  if (position > size_) fail("the offset ", position, " is beyond the file's ", size_, " bytes");
  position_ = position;
}

void InputFile::check_not_shrunk() const {
  struct stat status {};
  check_errno(fstat(file_.number(), &status) == 0);
  if (status.st_size < size_) fail(kShrunk);
}

void InputFile::read(void* to, Index bytes, const char* part) {
  if (!has(bytes)) fail("the file ends within its ", part);
  for (char* next = static_cast<char*>(to); bytes > 0;) {
    const Index count = bytes >= kFileBufferBytes && !is_stream_
                            ? read_some(next, bytes)
                            : static_cast<Index>(buffered().copy(next, bytes));
    next += count;
    position_ += count;
    bytes -= count;
  }
}

bool InputFile::skip(std::string_view expected) {
  const auto length = static_cast<Index>(expected.size());
  if (peek() != static_cast<unsigned char>(expected[0]) || !has(length)) return false;
  if (read_text(length, "data") == expected) return true;
  seek(position_ - length);
  return false;
}

Index InputFile::line_number() {
  const Index end = position_;
  Index line = 1 + forgotten_lines_;
  for (seek(is_stream_ ? buffer_start_ : 0); position_ < end;) {
    if (get() == '\n' && position_ < end) ++line;
  }
  return line;
}

}  // namespace lumat::io
