// x·weightᵀ + bias, and weights of 8 bits a value.
#pragma once

#include "matrix/ops/checks.h"
#include "matrix/ops/factors.h"

namespace lumat::ops {

// The bytes that kernels/quantized.h lays out, in the rows of an int matrix.
struct QuantizedMatrix {
  // Fails unless the bytes fit so many columns.
  QuantizedMatrix(Matrix bytes, Index cols);

  Matrix bytes;
  Index cols;

  Shape shape() const { return {bytes.rows(), cols}; }
};

QuantizedMatrix quantize(const Matrix& weight);
Matrix dequantize(const QuantizedMatrix& weight);

// `bias` is null, or broadcasts to the result. For a float x, the weight may have a compact dtype.
Matrix linear(Target out, const Matrix& x, const Matrix& weight, const Matrix* bias,
              Factors& factors);
Matrix linear(Target out, const Matrix& x, const QuantizedMatrix& weight, const Matrix* bias,
              Factors& factors);

}  // namespace lumat::ops
