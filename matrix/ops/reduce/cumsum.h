// Running sums.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

Matrix rowcumsum(Target out, const Matrix& a);
Matrix colcumsum(Target out, const Matrix& a);

}  // namespace lumat::ops
