#include "matrix/io/idx.h"

#include <arpa/inet.h>
#include <zlib.h>

#include "matrix/io/stored.h"

namespace lumat::io {
namespace {

constexpr Index kBestDeflateRatio = 1032;

// Reads gzipped and plain files alike.
class Inflater final : public ByteSource {
 public:
  explicit Inflater(const std::string& path)
      : path_(path), size_(InputFile(path).size()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (file_ == nullptr) fail(std::strerror(errno));
    gzbuffer(file_.get(), 1 << 17);
  }

  // No more than this many bytes can come out of the file.
  Index most_bytes() const {
    return gzdirect(file_.get()) != 0 ? size_ : size_ * kBestDeflateRatio;
  }

  void read(void* to, Index bytes, const char* part) override {
    if (read_some(to, bytes) < bytes) fail("the file ends within its ", part);
  }

  // Reading to the end also verifies gzip's checksum.
  void expect_end() {
    char surplus = 0;
    if (read_some(&surplus, 1) > 0) fail("there is more data than the header announces");
  }

 private:
  Index read_some(void* to, Index bytes) {
    const auto count = static_cast<Index>(gzfread(to, 1, bytes, file_.get()));
    int status = Z_OK;
    std::string_view message = gzerror(file_.get(), &status);
    if (status == Z_OK) return count;
    if (message.starts_with(path_ + ": ")) message.remove_prefix(path_.size() + 2);
    fail(message);
  }

  std::string path_;
  Index size_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

Stored stored_of(int code) {
  switch (code) {
    case 0x08: return {Kind::unsigned_int, 1};
    case 0x09: return {Kind::signed_int, 1};
    case 0x0B: return {Kind::signed_int, 2, std::endian::big};
    case 0x0C: return {Kind::signed_int, 4, std::endian::big};
    case 0x0D: return {Kind::real, 4, std::endian::big};
    case 0x0E: return {Kind::real, 8, std::endian::big};
    default: fail("IDX has no element type ", code);
  }
}

}  // namespace

Matrix load_idx(const std::string& path, WantedDType wanted) {
  Inflater file(path);
  const auto magic = file.read_value<std::array<std::uint8_t, 4>>("header");
  if (magic[0] != 0 || magic[1] != 0) fail("not an IDX file, which starts with two zero bytes");
  std::vector<Index> dimensions(magic[3]);
  for (Index& size : dimensions) size = ntohl(file.read_value<std::uint32_t>("header"));
  const Shape shape = flattened(dimensions);
  const Stored stored = stored_of(magic[2]);
  check_room(shape, stored, file.most_bytes());
  Matrix matrix(shape, {dtype_for(stored, wanted), &Device::cpu()});
  read_elements(file, stored, matrix);
  file.expect_end();
  return matrix;
}

}  // namespace lumat::io
