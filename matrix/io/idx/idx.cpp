#include "matrix/io/idx/idx.h"

#include <arpa/inet.h>

#include "matrix/io/gzip.h"
#include "matrix/io/stored.h"

namespace lumat::io {
namespace {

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
  GzipStream file(path);
  const auto magic = file.read_value<std::array<std::uint8_t, 4>>("header");
  if (magic[0] != 0 || magic[1] != 0) fail("not an IDX file, which starts with two zero bytes");
  std::vector<Index> dimensions(magic[3]);
  for (Index& size : dimensions) size = ntohl(file.read_value<std::uint32_t>("header"));
  Matrix matrix = read_matrix(file, flattened(dimensions), stored_of(magic[2]), wanted);
  char surplus = 0;
  if (file.read_some(&surplus, 1) > 0) fail("there is more data than the header announces");
  return matrix;
}

}  // namespace lumat::io
