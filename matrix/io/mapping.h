// Matrices that lie in a file, whose memory all processes that map it share.
#pragma once

#include "matrix/io/input_file.h"

namespace lumat::io {

// The elements from the file's position on, which must be there. The mapping is private: writing
// changes neither the file nor another matrix. Nothing is returned if reading serves better, as for
// a small matrix, or if the elements are not aligned or the system will not map them.
std::optional<Matrix> map_matrix(const InputFile& file, Shape shape, DType dtype);

}  // namespace lumat::io
