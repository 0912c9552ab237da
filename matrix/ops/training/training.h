// The fused steps of training a network.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

inline constexpr double kLayerNormEpsilon = 1e-5;

// A column: -log softmax of each row, at that row's label.
Matrix cross_entropy(Target out, const Matrix& logits, const Matrix& labels);
Matrix cross_entropy_grad(const Matrix& grad, const Matrix& logits, const Matrix& labels);

// `gain` and `bias` are each one row, or shaped as `a`.
Matrix layer_norm(Target out, const Matrix& a, const Matrix& gain, const Matrix& bias,
                  double epsilon);
// The gradients of `a` and, on request, of a gain of the same shape.
std::pair<Matrix, Matrix> layer_norm_grad(const Matrix& grad, const Matrix& a, const Matrix& gain,
                                          double epsilon, bool for_gain_too);

// `velocity` is null without momentum.
void sgd_update(const Matrix& weights, const Matrix& grad, const Matrix* velocity, SgdStep step);
void adam_update(const Matrix& weights, const Matrix& grad, const Matrix& mean,
                 const Matrix& mean_square, const AdamStep& step);

}  // namespace lumat::ops
