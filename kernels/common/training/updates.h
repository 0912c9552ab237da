// What each optimizer does to one weight. The formulas are PyTorch's.
#pragma once

#include "kernels/common/reduce/reducers.h"

namespace lumat {

template <class T>
inline constexpr T kSmallestNormal = std::numeric_limits<T>::min();

// The averages of a weight without gradient decay into subnormal numbers and stay there, and many
// processors take a hundred times as long over those.
template <class T>
LUMAT_ANY_DEVICE T flushed(T x) {
  return std::abs(x) < kSmallestNormal<T> ? T{0} : x;
}

template <class T>
struct SgdRule {
  T rate;
  T momentum;
  T weight_decay;
  bool nesterov;

  explicit SgdRule(SgdStep step)
      : rate(step.rate),
        momentum(step.momentum),
        weight_decay(step.weight_decay),
        nesterov(step.nesterov) {}

  LUMAT_ANY_DEVICE void apply(T& weight, T grad) const {
    weight -= rate * (grad + weight_decay * weight);
  }

  LUMAT_ANY_DEVICE void apply(T& weight, T grad, T& velocity) const {
    const T decayed_grad = grad + weight_decay * weight;
    velocity = flushed(momentum * velocity + decayed_grad);
    weight -= rate * (nesterov ? decayed_grad + momentum * velocity : velocity);
  }
};

// A mean square that a T cannot hold is stored as its root, negated. So a gradient of any size
// takes its step, and ordinary state stays as PyTorch has it.
template <class T>
struct AdamRule {
  // The squares of values within these bounds are normal numbers.
  static constexpr T kLeastRoot = sizeof(T) == 4 ? 0x1p-63 : 0x1p-511;
  static constexpr T kLargestRoot = 1 / kLeastRoot;

  T rate;  // this and epsilon are divided by the step's root_correction
  T one_minus_beta1;
  T beta2;
  T one_minus_beta2;
  T epsilon;
  T weight_decay;
  T shrinkage;
  T least_square;  // 0 if epsilon drowns what underflow takes

  explicit AdamRule(const AdamStep& step)
      : rate(step.rate / step.root_correction),
        one_minus_beta1(1 - step.beta1),
        beta2(step.beta2),
        one_minus_beta2(1 - step.beta2),
        epsilon(step.epsilon / step.root_correction),
        weight_decay(step.weight_decay),
        shrinkage(step.shrinkage),
        least_square(step.epsilon < 512 * kLeastRoot ? 1024 * kSmallestNormal<T> : 0) {}

  LUMAT_ANY_DEVICE void apply_ordinary(T& weight, T grad, T& mean, T& mean_square) const {
    const T decayed_grad = grad + weight_decay * weight;
    mean = flushed(mean + one_minus_beta1 * (decayed_grad - mean));
    const T square = beta2 * mean_square + one_minus_beta2 * decayed_grad * decayed_grad;
    mean_square = square < kSmallestNormal<T> ? 0 : square;
    weight = weight * shrinkage - rate * (mean / (std::sqrt(square) + epsilon));
  }

  LUMAT_ANY_DEVICE void apply(T& weight, T grad, T& mean, T& mean_square) const {
    const bool is_ordinary = std::abs(grad) <= kLargestRoot && mean_square >= least_square;
    if (is_ordinary) return apply_ordinary(weight, grad, mean, mean_square);
    const T decayed_grad = grad + weight_decay * weight;
    const T old_root = mean_square < 0 ? -mean_square : std::sqrt(mean_square);
    const T root =
        std::hypot(std::sqrt(beta2) * old_root, std::sqrt(one_minus_beta2) * decayed_grad);
    mean = flushed((1 - one_minus_beta1) * mean + one_minus_beta1 * decayed_grad);
    mean_square = root < kLeastRoot || root > kLargestRoot ? 0 - flushed(root) : root * root;
    weight = weight * shrinkage - rate * (mean / (root + epsilon));
  }
};

}  // namespace lumat
