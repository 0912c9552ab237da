// NumPy's .npy.
#pragma once

#include "matrix/io/stored.h"

namespace lumat::io {

Matrix load_npy(const std::string& path, WantedDType wanted);
// NumPy has no bfloat16, so that is saved as float, which holds it exactly.
Matrix in_numpy_dtype(const Matrix& matrix);
void save_npy(const std::string& path, const Matrix& given);

// For an .npy within an .npz. It must be all that remains of the source.
TensorType read_npy_type(ByteSource& source);
Matrix read_npy(ByteSource& source, WantedDType wanted);
// The bytes that come before the elements.
std::string npy_header(const TensorType& type);

}  // namespace lumat::io
