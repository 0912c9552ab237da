// The limit on the memory that a compressed file may take once it is decoded.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

// For the whole process. By default it is 1 GB, or 100 times the file's size if that is more.
void set_decoded_limit(std::optional<Index> bytes);

// Counts what is decoded from one file. Sizes are doubles, since a header may announce any.
class DecodedSize {
 public:
  // Of a file that is not compressed, which has no limit.
  DecodedSize() = default;
  explicit DecodedSize(Index file_bytes) : file_bytes_(file_bytes) {}

  // Fails if so many more bytes would pass the limit.
  void check(double bytes) const;
  // The same for a matrix, which then counts. Call it before making the matrix.
  void add(Shape shape, DType dtype);
  // Converts a matrix, and counts the copy.
  Matrix converted(const Matrix& matrix, WantedDType wanted);
  void clear() { bytes_ = 0; }

 private:
  std::optional<Index> file_bytes_;
  double bytes_ = 0;
};

}  // namespace lumat::io
