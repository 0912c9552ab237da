#include "matrix/ops/product/linear_grad.h"

#include "matrix/ops/companion.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/product/product.h"

namespace lumat::ops {

Matrix activated_input_grad(const Matrix& grad, const Matrix& weight, Formula activation_grad,
                            const Matrix& operand, Factors& factors) {
  const Shape shape{grad.rows(), weight.cols()};
  check_companion("the operand", operand, grad, shape);
  const Matrix result(shape, grad.placement());
  const MapStep step{result.view(),
                     activation_grad,
                     {{ops::operand(result, shape), ops::operand(operand, shape)}}};
  const bool follows_up = grad.device().is_cpu() && grad.cols() > 0;
  mul(&result, grad, weight, {.alpha = 1, .follow_ups = {&step, follows_up ? 1 : 0}}, factors);
  if (!follows_up && !result.empty()) grad.kernels().map(step.out, step.formula, step.arguments);
  return result;
}

WeightGrad weight_grad(const Matrix& grad, const Matrix& x, Factors& factors) {
  check_real(x.dtype());
  check_companion("grad", grad, x, {x.rows(), grad.cols()});
  const bool is_rounded = factors.precision(x, grad.cols()) != Precision::full;
  if (!x.device().is_cpu() || is_rounded || x.empty() || grad.empty())
    return {mul(nullptr, grad, x, {.alpha = 1, .transpose_a = true}, factors)};
  const Matrix of_weight({grad.cols(), x.cols()}, x.placement());
  const Matrix column_sums({1, grad.cols()}, x.placement());
  x.kernels().weight_grad(of_weight.view(), column_sums.view(), grad.view(), x.view());
  return {of_weight, column_sums};
}

}  // namespace lumat::ops
