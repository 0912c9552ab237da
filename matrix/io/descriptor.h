// An open file. Files are not stdio streams, whose buffers a forked child would write once more
// as it exits, and whose position it would share with its parent.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "matrix/io/common.h"

namespace lumat::io {

inline constexpr Index kFileBufferBytes = 16384;

inline void check_errno(bool succeeded) {
  if (succeeded) return;
  // A collection closes the files of abandoned iterators.
  if (errno == EMFILE) throw OutOfMemory(std::strerror(errno));
  fail(std::strerror(errno));
}

class Descriptor {
 public:
  Descriptor() = default;
  // If it is not open afterwards, errno says why.
  Descriptor(const std::string& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE)) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_ = -1;
};

}  // namespace lumat::io
