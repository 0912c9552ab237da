// The optimizers' updates, each in one pass.
#include "kernels/common/training/updates.h"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

// `changed` is the weights, then the optimizer's state.
template <class Rule, class T, int kChanged>
struct UpdateStep {
  Rule rule;
  In<T> grad;
  Out<T> changed[kChanged];

  struct Loaded {
    T grad;
    T changed[kChanged];
  };

  __device__ Loaded load(Index row, Index col) const {
    Loaded loaded;
    loaded.grad = grad.at(row, col);
    LUMAT_UNROLL
    for (int k = 0; k < kChanged; ++k) loaded.changed[k] = changed[k].at(row, col);
    return loaded;
  }

  __device__ void store(Index row, Index col, Loaded x) const {
    if constexpr (kChanged == 1) rule.apply(x.changed[0], x.grad);
    if constexpr (kChanged == 2) rule.apply(x.changed[0], x.grad, x.changed[1]);
    if constexpr (kChanged == 3) rule.apply(x.changed[0], x.grad, x.changed[1], x.changed[2]);
    LUMAT_UNROLL
    for (int k = 0; k < kChanged; ++k) changed[k].at(row, col) = x.changed[k];
  }
};

template <class Rule, class T, class... Changed>
void update(Rule rule, In<T> grad, Changed... changed) {
  each_element<2>(grad.rows, grad.cols,
                  UpdateStep<Rule, T, sizeof...(Changed)>{rule, grad, {changed...}});
}

template <class T>
void sgd_update(Out<T> weights, In<T> grad, Out<T> velocity, SgdStep step) {
  if (step.momentum == 0) return update(SgdRule<T>(step), grad, weights);
  update(SgdRule<T>(step), grad, weights, velocity);
}

template <class T>
void adam_update(Out<T> weights, In<T> grad, Out<T> mean, Out<T> mean_square, AdamStep step) {
  update(AdamRule<T>(step), grad, weights, mean, mean_square);
}

}  // namespace

void install_updates(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<sgd_update<T>>(kernels.sgd_update);
    bind<adam_update<T>>(kernels.adam_update);
  });
}

}  // namespace lumat::cuda
