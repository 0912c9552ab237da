// The cross-entropy of each row's softmax with a label, and its gradient. No softmax is stored.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/training/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/reduce/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
HWY_NOINLINE ExpSum exp_sum(const T* row, Index cols) {
  return reduce_span(reducers::LogSumExp<T>(), row, cols, 0);
}

// The logit is subtracted from the shift first, since adding the logarithm to a large shift would
// round it away.
template <class T>
void cross_entropy(Out<T> column, In<T> logits, const Index* labels) {
  for_runs(logits.rows, kExpCost * logits.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const ExpSum sum = exp_sum(logits.row(i), logits.cols);
      const double below_shift = sum.shift - logits.at(i, labels[i] - 1);
      column.at(i, 0) = static_cast<T>(below_shift + std::log(softmax_divisor(sum)));
    }
  });
}

// grad·(softmax - onehot)
template <class T>
void cross_entropy_grad(Out<T> out, In<T> grads, In<T> logits, const Index* labels) {
  for_runs(logits.rows, 2 * kExpCost * logits.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const T* row = logits.row(i);
      const T grad = grads.at(i, 0);
      const ExpSum sum = exp_sum(row, logits.cols);
      const Vec<T> shift(sum.shift);
      const Vec<T> factor(grad / softmax_divisor(sum));
      fill_row(out.row(i), out.cols, [&](auto at) LUMAT_INLINE {
        return math::exp_of_nonpositive(at(row) - shift) * factor;
      });
      out.at(i, labels[i] - 1) -= grad;
    }
  });
}

void install_cross_entropy(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<cross_entropy<T>>(kernels.cross_entropy);
    bind<cross_entropy_grad<T>>(kernels.cross_entropy_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_cross_entropy)
#endif
