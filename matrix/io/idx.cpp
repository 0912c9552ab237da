#include "matrix/io/idx.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>

#include "kernels/elements.h"

namespace lumat::io {
namespace {

constexpr Index kChunkElements = 1 << 16;
constexpr Index kBestDeflateRatio = 1032;

// Reads gzipped and plain files alike.
class Reader {
 public:
  explicit Reader(const std::string& path)
      : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (file_ == nullptr) fail(path, ": ", std::strerror(errno));
    gzbuffer(file_.get(), 1 << 17);
  }

  // No more than this many bytes can come out of the file.
  Index most_bytes() const {
    const auto size = static_cast<Index>(std::filesystem::file_size(path_));
    return gzdirect(file_.get()) != 0 ? size : size * kBestDeflateRatio;
  }

  void read(void* to, Index bytes, const char* part) {
    if (read_some(to, bytes) < bytes) fail(path_, ": the file ends within its ", part);
  }

  // Reading to the end also verifies gzip's checksum.
  void expect_end() {
    char surplus = 0;
    if (read_some(&surplus, 1) > 0) fail(path_, ": there is more data than the header announces");
  }

 private:
  Index read_some(void* to, Index bytes) {
    const int count = gzread(file_.get(), to, static_cast<unsigned>(bytes));
    int status = Z_OK;
    const char* message_with_path = gzerror(file_.get(), &status);
    if (status != Z_OK) fail(message_with_path);
    return count;
  }

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

template <class T>
T from_big_endian(std::array<char, sizeof(T)> bytes) {
  if constexpr (std::endian::native == std::endian::little)
    std::reverse(bytes.begin(), bytes.end());
  return std::bit_cast<T>(bytes);
}

// The first of several dimensions is the rows, and the rest are flattened.
Shape read_shape(Reader& reader, int dimensions, const std::string& path) {
  Shape shape{1, 1};
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    std::array<char, 4> bytes{};
    reader.read(bytes.data(), 4, "header");
    Index& size = dimension == 0 && dimensions > 1 ? shape.rows : shape.cols;
    if (__builtin_mul_overflow(size, from_big_endian<std::uint32_t>(bytes), &size) ||
        size > kMaxSize) {
      fail(path, ": the sizes in the header are too large");
    }
  }
  return shape;
}

template <class Stored>
Matrix read_elements(Reader& reader, Shape shape, std::optional<DType> dtype,
                     const std::string& path) {
  constexpr Index kSize = sizeof(Stored);
  if (shape.rows > 0 && shape.cols > reader.most_bytes() / kSize / shape.rows) {
    fail(path, ": the file is too short for the ", shape, " elements that its header announces");
  }
  Matrix matrix(shape, {dtype.value_or(kDTypeOf<Stored>), &Device::cpu()});
  std::vector<std::array<char, kSize>> chunk(kChunkElements);
  for (Index first = 0; first < matrix.size(); first += kChunkElements) {
    const Index count = std::min(kChunkElements, matrix.size() - first);
    reader.read(chunk.data(), count * kSize, "data");
    with_element_type(matrix.dtype(), [&]<class T>() {
      std::transform(chunk.data(), chunk.data() + count, matrix.data<T>() + first,
                     [](auto bytes) { return convert_element<T>(from_big_endian<Stored>(bytes)); });
    });
  }
  reader.expect_end();
  return matrix;
}

}  // namespace

Matrix load_idx(const std::string& path, std::optional<DType> dtype) {
  Reader reader(path);
  std::array<std::uint8_t, 4> magic{};
  reader.read(magic.data(), magic.size(), "header");
  if (magic[0] != 0 || magic[1] != 0)
    fail(path, ": not an IDX file, which starts with two zero bytes");
  const Shape shape = read_shape(reader, magic[3], path);
  switch (magic[2]) {
    case 0x08: return read_elements<std::uint8_t>(reader, shape, dtype, path);
    case 0x09: return read_elements<std::int8_t>(reader, shape, dtype, path);
    case 0x0B: return read_elements<std::int16_t>(reader, shape, dtype, path);
    case 0x0C: return read_elements<std::int32_t>(reader, shape, dtype, path);
    case 0x0D: return read_elements<float>(reader, shape, dtype, path);
    case 0x0E: return read_elements<double>(reader, shape, dtype, path);
    default: fail(path, ": IDX has no element type ", magic[2]);
  }
}

}  // namespace lumat::io
