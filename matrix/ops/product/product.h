#pragma once

#include "matrix/ops/checks.h"
#include "matrix/ops/product/factors.h"

namespace lumat::ops {

// alpha·a·b + beta·out, which does not read `out` if beta is 0.
Matrix mul(Target out, const Matrix& a, const Matrix& b, Product product, Factors& factors);

}  // namespace lumat::ops
