// x·weightᵀ + bias, with weights of any format.
#pragma once

#include "matrix/ops/product/factors.h"
#include "matrix/ops/quantized/quantized.h"

namespace lumat::ops {

// `bias` is null, or broadcasts to the result. For a float x, the weight may have a compact dtype.
Matrix linear(Target out, const Matrix& x, const Matrix& weight, const Matrix* bias,
              Factors& factors);
Matrix linear(Target out, const Matrix& x, const QuantizedMatrix& weight, const Matrix* bias,
              Factors& factors);

}  // namespace lumat::ops
