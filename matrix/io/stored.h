// Arrays as binary files hold them: element types, byte order and any number of dimensions.
#pragma once

#include <bit>

#include "matrix/io/input_file.h"

namespace lumat::io {

enum class Kind : std::uint8_t { boolean, unsigned_int, signed_int, real, brain_real };

struct Stored {
  Kind kind;
  int bytes;
  std::endian order = std::endian::little;

  bool operator==(const Stored&) const = default;
};

Stored stored_as(DType dtype);
// The wanted dtype, or else the one that holds such elements.
DType dtype_for(Stored stored, WantedDType wanted);

// The first of several dimensions is the rows, and the rest are flattened.
Shape flattened(std::span<const Index> dimensions);

// That so many bytes can hold the elements. Call it before making the matrix.
void check_room(Shape shape, Stored stored, Index bytes);

// Fills a gap-free CPU matrix.
void read_elements(ByteSource& source, Stored stored, const Matrix& into);
// Checks that the file has room for the elements, and reads them.
Matrix read_matrix(InputFile& file, Shape shape, Stored stored, WantedDType wanted);

}  // namespace lumat::io
