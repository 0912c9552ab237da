#pragma once

#include "matrix/matrix.h"

namespace lumat {

// A heading and the elements in aligned columns; only the corners of a large matrix.
std::string printed(const Matrix& matrix);

}  // namespace lumat
