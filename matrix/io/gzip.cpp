#include "matrix/io/gzip.h"

#include <cstdlib>

namespace lumat::io {
namespace {

constexpr Index kBestDeflateRatio = 1032;
constexpr Index kChunkBytes = 1 << 17;

Descriptor temporary_file(const std::string& folder) {
  std::string path = folder + "/lumat-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  check_errno(file.is_open() && unlink(path.c_str()) == 0);
  return file;
}

}  // namespace

GzipStream::GzipStream(const std::string& path)
    : path_(path), file_size_(InputFile(path).size()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
  check_errno(file_ != nullptr);
  gzbuffer(file_.get(), kChunkBytes / 2);
  if (!is_plain()) decoded() = DecodedSize(file_size_);
}

Index GzipStream::remaining() const {
  return file_size_ * (is_plain() ? 1 : kBestDeflateRatio) - gztell(file_.get());
}

void GzipStream::read(void* to, Index bytes, const char* part) {
  if (read_some(to, bytes) < bytes) fail("the file ends within its ", part);
}

Index GzipStream::read_some(void* to, Index bytes) {
  const auto count = static_cast<Index>(gzfread(to, 1, bytes, file_.get()));
  int status = Z_OK;
  std::string_view message = gzerror(file_.get(), &status);
  if (message.starts_with(path_ + ": ")) message.remove_prefix(path_.size() + 2);
  if (status != Z_OK) fail("cannot gunzip it: ", message);
  return count;
}

InputFile open_gunzipped(const std::string& path) {
  if (InputFile file(path); !file.skip(kGzipMark)) return file;
  GzipStream stream(path);
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : P_tmpdir;
  const std::string place = join("unpacking it into ", folder, " (TMPDIR chooses the folder)");
  Descriptor unpacked = at_place(place, [&] { return temporary_file(folder); });
  std::string chunk(kChunkBytes, '\0');
  double total = 0;
  while (const std::size_t count = stream.read_some(chunk.data(), kChunkBytes)) {
    stream.decoded().check(total += double(count));
    at_place(place, [&] { unpacked.write({chunk.data(), count}); });
  }
  InputFile file(std::move(unpacked));
  file.decoded() = stream.decoded();
  return file;
}

}  // namespace lumat::io
