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
  // OutOfMemory makes the binding collect garbage, which closes abandoned files, and try again.
  if (errno == EMFILE) throw OutOfMemory(std::strerror(errno));
  fail(std::strerror(errno));
}

class Descriptor {
 public:
  Descriptor() = default;
  // If it is not open afterwards, errno says why.
  explicit Descriptor(int number) : number_(number) {}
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

  static Descriptor duplicate(int number) {
    Descriptor copy(fcntl(number, F_DUPFD_CLOEXEC, 0));
    check_errno(copy.is_open());
    return copy;
  }

  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const Index count = ::write(number_, bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      check_errno(count >= 0);
      bytes.remove_prefix(count);
    }
  }

 private:
  int number_ = -1;
};

}  // namespace lumat::io
