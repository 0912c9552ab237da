#include "matrix/io/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lumat::io {
namespace {

std::FILE* open_for_reading(const std::string& path) {
  // Without O_NONBLOCK, a named pipe would wait for its writer before it could be refused.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  // A collection closes the files of abandoned iterators.
  if (descriptor < 0 && errno == EMFILE) throw OutOfMemory(std::strerror(errno));
  if (descriptor < 0) fail(std::strerror(errno));
  std::FILE* file = fdopen(descriptor, "rb");
  if (file != nullptr) return file;
  close(descriptor);
  throw OutOfMemory("out of memory");
}

}  // namespace

InputFile::InputFile(const std::string& path) : file_(open_for_reading(path), std::fclose) {
  struct stat status {};
  if (fstat(fileno(file_.get()), &status) != 0) fail(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) fail(std::strerror(EISDIR));
  if (!S_ISREG(status.st_mode)) fail("not a regular file; pipes and devices cannot be read");
  size_ = status.st_size;
}

void InputFile::seek(Index position) {
  if (position == position_) return;
  if (position > size_) fail("the offset ", position, " is beyond the file's ", size_, " bytes");
  if (fseeko(file_.get(), position, SEEK_SET) != 0) fail(std::strerror(errno));
  position_ = position;
}

void InputFile::read(void* to, Index bytes, const char* part) {
  if (bytes == 0) return;
  const auto count =
      static_cast<Index>(std::fread(to, 1, std::min(bytes, remaining()), file_.get()));
  position_ += count;
  if (count == bytes) return;
  if (std::ferror(file_.get()) != 0) fail(std::strerror(errno));
  fail("the file ends within its ", part);
}

std::string InputFile::read_text(Index bytes, const char* part) {
  if (bytes > remaining()) fail("the file ends within its ", part);
  std::string text(bytes, '\0');
  read(text.data(), bytes, part);
  return text;
}

int InputFile::get() {
  if (remaining() == 0) return EOF;
  const int byte = getc_unlocked(file_.get());
  if (byte == EOF) {
    fail(std::ferror(file_.get()) != 0 ? std::strerror(errno) : "the file shrank while being read");
  }
  ++position_;
  return byte;
}

int InputFile::peek() {
  const int byte = get();
  if (byte == EOF) return EOF;
  --position_;
  return std::ungetc(byte, file_.get());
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
