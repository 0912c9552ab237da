// Arrays as binary files hold them: element types, byte order and any number of dimensions.
#pragma once

#include <bit>

#include "matrix/io/input_file.h"

namespace lumat::io {

// `real` is IEEE 754's half, float or double.
enum class Kind : std::uint8_t {
  boolean,
  unsigned_int,
  signed_int,
  real,
  bfloat16,
  float8_e4m3,
  float8_e5m2
};

struct Stored {
  Kind kind;
  int bytes;
  std::endian order = std::endian::little;

  bool operator==(const Stored&) const = default;
};

struct TensorType {
  Stored stored;
  std::vector<Index> dimensions;
};

Stored stored_as(DType dtype);
TensorType type_of(const Matrix& matrix);
// Such as "float", "bfloat16" or "uint8". A type that is one of the dtypes has that dtype's name.
std::string name_of(Stored stored);
// The wanted dtype, or else the one that holds such elements.
DType dtype_for(Stored stored, WantedDType wanted);

// The first of several dimensions is the rows, and the rest are flattened.
Shape flattened(std::span<const Index> dimensions);
std::string sizes_text(std::span<const Index> dimensions, std::string_view separator);

// Fails unless the source can still have the elements.
void check_room(Shape shape, Stored stored, ByteSource& source);
// An unfilled CPU matrix, once the source's room and the limit on its decoded size allow it.
Matrix matrix_for(ByteSource& source, Shape shape, Stored stored, WantedDType wanted);

// Fills a gap-free CPU matrix.
void read_elements(ByteSource& source, Stored stored, const Matrix& into);
// Makes the matrix as matrix_for does, and fills it.
Matrix read_matrix(ByteSource& source, Shape shape, Stored stored, WantedDType wanted);

}  // namespace lumat::io
