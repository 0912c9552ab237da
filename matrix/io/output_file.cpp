#include "matrix/io/output_file.h"

#include <bit>
#include <filesystem>

#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

static_assert(std::endian::native == std::endian::little, "values are written as they are held");

// Leaves room for the suffix within the 255 bytes of a file's name.
constexpr std::size_t kLongestStem = 200;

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
  for (int attempt = 1; !file_.is_open(); ++attempt) {
    partial_path_ = join(target.string(), ".", attempt, ".partial");
    file_ = Descriptor(partial_path_, O_WRONLY | O_CREAT | O_EXCL);
    check_errno(file_.is_open() || errno == EEXIST);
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
