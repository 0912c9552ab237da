#include "matrix/ops/training/training.h"

#include "matrix/ops/companion.h"
#include "matrix/ops/rearrange/indices.h"

namespace lumat::ops {
namespace {

// The gradient, in memory that the update does not write.
Matrix checked_gradient(const Matrix& weights, const Matrix& grad) {
  check_real(weights.dtype());
  check_companion("the gradient", grad, weights, weights.shape());
  return grad.may_overlap(weights) ? clone(grad) : grad;
}

}  // namespace

Matrix cross_entropy(Target out, const Matrix& logits, const Matrix& labels) {
  check_real(logits.dtype());
  const Matrix cols = index_for_each_row(logits, labels, logits.cols());
  return produce(out, {logits.rows(), 1}, logits.placement(), reading(logits, &cols),
                 [&](const Matrix& result) {
                   logits.kernels().cross_entropy(result.view(), logits.view(), cols.data<Index>());
                 });
}

Matrix cross_entropy_grad(const Matrix& grad, const Matrix& logits, const Matrix& labels) {
  check_real(logits.dtype());
  check_companion("grad", grad, logits, {logits.rows(), 1});
  const Matrix cols = index_for_each_row(logits, labels, logits.cols());
  return produce(nullptr, logits.shape(), logits.placement(), {}, [&](const Matrix& result) {
    logits.kernels().cross_entropy_grad(result.view(), grad.view(), logits.view(),
                                        cols.data<Index>());
  });
}

Matrix layer_norm(Target out, const Matrix& a, const Matrix& gain, const Matrix& bias,
                  double epsilon) {
  check_real(a.dtype());
  if (!(epsilon >= 0)) fail("eps must be 0 or more, got ", epsilon);
  const View gains = for_each_row("gain", gain, a);
  const View biases = for_each_row("bias", bias, a);
  return produce(out, a.shape(), a.placement(), {{&a, &gain, &bias}, false},
                 [&](const Matrix& result) {
                   a.kernels().layer_norm(result.view(), a.view(), gains, biases, epsilon);
                 });
}

std::pair<Matrix, Matrix> layer_norm_grad(const Matrix& grad, const Matrix& a, const Matrix& gain,
                                          double epsilon, bool for_gain_too) {
  check_real(a.dtype());
  check_companion("grad", grad, a, a.shape());
  const View gains = for_each_row("gain", gain, a);
  const Matrix of_a(a.shape(), a.placement());
  const Matrix of_gain(for_gain_too ? a.shape() : Shape{}, a.placement());
  if (!a.empty())
    a.kernels().layer_norm_grad(of_a.view(), of_gain.view(), grad.view(), a.view(), gains, epsilon);
  return {of_a, of_gain};
}

void sgd_update(const Matrix& weights, const Matrix& grad, const Matrix* velocity, SgdStep step) {
  const Matrix gradient = checked_gradient(weights, grad);
  if (velocity == nullptr && step.momentum != 0) fail("momentum needs a velocity");
  if (velocity != nullptr) check_companion("the velocity", *velocity, weights, weights.shape());
  if (weights.empty()) return;
  weights.kernels().sgd_update(weights.view(), gradient.view(),
                               velocity != nullptr ? velocity->view() : View{}, step);
}

void adam_update(const Matrix& weights, const Matrix& grad, const Matrix& mean,
                 const Matrix& mean_square, const AdamStep& step) {
  const Matrix gradient = checked_gradient(weights, grad);
  check_companion("the mean", mean, weights, weights.shape());
  check_companion("the mean square", mean_square, weights, weights.shape());
  if (weights.empty()) return;
  weights.kernels().adam_update(weights.view(), gradient.view(), mean.view(), mean_square.view(),
                                step);
}

}  // namespace lumat::ops
