// NumPy's .npy.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

Matrix load_npy(const std::string& path, WantedDType wanted);
void save_npy(const std::string& path, const Matrix& matrix);

}  // namespace lumat::io
