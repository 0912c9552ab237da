// What each optimizer does to one weight. The formulas are PyTorch's.
#pragma once

#include "kernels/reducers.h"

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

template <class T>
struct AdamRule {
  T rate;
  T one_minus_beta1;
  T beta2;
  T one_minus_beta2;
  T epsilon;
  T root_correction;
  T weight_decay;
  T shrinkage;

  explicit AdamRule(const AdamStep& step)
      : rate(step.rate),
        one_minus_beta1(1 - step.beta1),
        beta2(step.beta2),
        one_minus_beta2(1 - step.beta2),
        epsilon(step.epsilon),
        root_correction(step.root_correction),
        weight_decay(step.weight_decay),
        shrinkage(step.shrinkage) {}

  LUMAT_ANY_DEVICE void apply(T& weight, T grad, T& mean, T& mean_square) const {
    const T decayed_grad = grad + weight_decay * weight;
    mean = flushed(mean + one_minus_beta1 * (decayed_grad - mean));
    mean_square = flushed(beta2 * mean_square + one_minus_beta2 * decayed_grad * decayed_grad);
    weight =
        weight * shrinkage - rate * (mean / (std::sqrt(mean_square) * root_correction + epsilon));
  }
};

}  // namespace lumat
