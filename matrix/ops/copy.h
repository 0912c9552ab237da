// Moving elements between views, dtypes and devices.
#pragma once

#include "matrix/matrix.h"

namespace lumat::ops {

// The shapes must agree; dtypes and devices may differ, and the two may overlap.
void copy(const Matrix& to, const Matrix& from);
void fill(const Matrix& matrix, double value);

Matrix clone(const Matrix& matrix);
// These three return the matrix itself if it is already as asked.
Matrix to(const Matrix& matrix, Placement placement);
Matrix to_host(const Matrix& matrix);
Matrix without_gaps(const Matrix& matrix);

// Waits for the device.
double element(const Matrix& matrix, Index i, Index j);

}  // namespace lumat::ops
