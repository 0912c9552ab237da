#include "matrix/io/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <filesystem>

#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

static_assert(std::endian::native == std::endian::little, "values are written as they are held");

// Leaves room for the suffix within the 255 bytes of a file's name.
constexpr std::size_t kLongestStem = 200;

void check(bool succeeded) {
  if (!succeeded) fail(std::strerror(errno));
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
  if (exists) check(access(path_.c_str(), W_OK) == 0);

  target.replace_filename(target.filename().string().substr(0, kLongestStem));
  for (int attempt = 1; file_ == nullptr; ++attempt) {
    partial_path_ = join(target.string(), ".", attempt, ".partial");
    file_ = std::fopen(partial_path_.c_str(), "wbxe");
    check(file_ != nullptr || errno == EEXIST);
  }
  if (exists) fchmod(fileno(file_), old.st_mode & ACCESSPERMS);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!partial_path_.empty()) unlink(partial_path_.c_str());
}

void OutputFile::write(const void* from, Index bytes) {
  if (bytes > 0) check(std::fwrite(from, bytes, 1, file_) == 1);
  position_ += bytes;
}

void OutputFile::write_elements(const Matrix& matrix) {
  const Matrix host = ops::to_host(matrix);
  const Index size = element_size(host.dtype());
  if (host.gap_free()) return write(host.data(), host.size() * size);
  for (Index i = 0; i < host.rows(); ++i) {
    write(host.data<char>() + i * host.stride() * size, host.cols() * size);
  }
}

void OutputFile::flush() { check(std::fflush(file_) == 0 && fsync(fileno(file_)) == 0); }

void OutputFile::commit() {
  flush();
  check(std::rename(partial_path_.c_str(), path_.c_str()) == 0);
  partial_path_.clear();
}

}  // namespace lumat::io
