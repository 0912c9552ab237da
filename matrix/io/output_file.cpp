#include "matrix/io/output_file.h"

#include <sys/file.h>

#include <bit>
#include <filesystem>

#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

static_assert(std::endian::native == std::endian::little, "values are written as they are held");

// Leaves room for the suffix within the 255 bytes of a file's name.
constexpr std::size_t kLongestStem = 200;
// Saves that ran at once leave gaps among the numbers. Listing a large folder would be slow.
constexpr int kLongestGap = 32;

std::string partial_path(const std::string& stem, int number) {
  return join(stem, ".", number, ".partial");
}

bool is_named(const Descriptor& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.number(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         S_ISREG(named.st_mode) && opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// A save locks its partial file, and the system lifts that lock when the process dies.
void remove_abandoned(const std::string& stem) {
  for (int number = 1, latest = 0; number <= latest + kLongestGap; ++number) {
    const std::string path = partial_path(stem, number);
    const Descriptor file(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!file.is_open()) continue;
    latest = number;
    if (flock(file.number(), LOCK_EX | LOCK_NB) == 0 && is_named(file, path)) unlink(path.c_str());
  }
}

// Not open if the name is taken, or if another save took the new file for an abandoned one before
// it was locked. Where the file system has no locks, no file counts as abandoned.
Descriptor create_locked(const std::string& path) {
  Descriptor file(path, O_WRONLY | O_CREAT | O_EXCL);
  check_errno(file.is_open() || errno == EEXIST);
  if (!file.is_open()) return file;
  const bool is_lost = flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  return is_lost || !is_named(file, path) ? Descriptor() : std::move(file);
}

}  // namespace

OutputFile::OutputFile(const std::string& path) {
  // A symbolic link stays, and the file that it points to is replaced.
  std::error_code error;
  std::filesystem::path target = std::filesystem::absolute(path, error);
  if (!error) target = std::filesystem::weakly_canonical(target, error);
  if (error) fail(error.message());
  path_ = target;

  struct stat old {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) fail("not a regular file, so it cannot be replaced");
  if (exists) check_errno(access(path_.c_str(), W_OK) == 0);

  target.replace_filename(target.filename().string().substr(0, kLongestStem));
  remove_abandoned(target);
  for (int number = 1; !file_.is_open(); ++number) {
    partial_path_ = partial_path(target, number);
    file_ = create_locked(partial_path_);
  }
  if (exists) fchmod(file_.number(), old.st_mode & ACCESSPERMS);
}

OutputFile OutputFile::standard_output() {
  std::fflush(stdout);  // what the script has printed comes first
  return OutputFile(Descriptor::duplicate(STDOUT_FILENO));
}

OutputFile::~OutputFile() {
  if (!partial_path_.empty()) unlink(partial_path_.c_str());
}

void OutputFile::write(const void* from, Index bytes) {
  const std::string_view added(static_cast<const char*>(from), bytes);
  if (std::ssize(buffer_) + bytes > kFileBufferBytes) write_buffer();
  if (bytes > kFileBufferBytes) {
    file_.write(added);
  } else {
    buffer_ += added;
  }
  position_ += bytes;
  size_ = std::max(size_, position_);
}

void OutputFile::write_buffer() {
  file_.write(buffer_);
  buffer_.clear();
}

void OutputFile::seek(Index position) {
  write_buffer();
  check_errno(lseek(file_.number(), position, SEEK_SET) == position);
  position_ = position;
}

void OutputFile::write_elements(const Matrix& matrix) {
  const Matrix host = ops::to_host(matrix);
  const Index size = element_size(host.dtype());
  if (host.gap_free()) return write(host.data(), host.size() * size);
  for (Index i = 0; i < host.rows(); ++i) {
    write(host.data<char>() + i * host.stride() * size, host.cols() * size);
  }
}

void OutputFile::flush() {
  write_buffer();
  check_errno(is_stream() || fsync(file_.number()) == 0);
}

void OutputFile::remove_old() { check_errno(unlink(path_.c_str()) == 0 || errno == ENOENT); }

void OutputFile::commit() {
  flush();
  check_errno(is_stream() || std::rename(partial_path_.c_str(), path_.c_str()) == 0);
  partial_path_.clear();
}

}  // namespace lumat::io
