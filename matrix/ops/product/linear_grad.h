// The gradients of x·weightᵀ + bias.
#pragma once

#include <optional>

#include "matrix/ops/product/factors.h"

namespace lumat::ops {

// activation_grad(grad·weight, operand), for an x that came from an activation.
Matrix activated_input_grad(const Matrix& grad, const Matrix& weight, Formula activation_grad,
                            const Matrix& operand, Factors&);

struct WeightGrad {
  Matrix of_weight;
  // The sums of grad's columns, which are the bias's gradient, where they come at no cost.
  std::optional<Matrix> column_sums;
};
WeightGrad weight_grad(const Matrix& grad, const Matrix& x, Factors&);

}  // namespace lumat::ops
