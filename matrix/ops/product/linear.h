// x·weightᵀ + bias, with weights of any format.
#pragma once

#include <optional>

#include "matrix/ops/product/factors.h"
#include "matrix/ops/quantized/quantized.h"

namespace lumat::ops {

// The result is activation(x·weightᵀ + bias)·factor + addend, element by element. Each may be
// absent.
struct LinearSteps {
  const Matrix* bias;  // it broadcasts to the result
  std::optional<Formula> activation;
  const Matrix* factor;  // these two are shaped as the result, which must then be a new one
  const Matrix* addend;
};

// For a float x, the weight may have a compact dtype.
Matrix linear(Target out, const Matrix& x, const Matrix& weight, const LinearSteps&, Factors&);
Matrix linear(Target out, const Matrix& x, const QuantizedMatrix& weight, const LinearSteps&,
              Factors&);

}  // namespace lumat::ops
