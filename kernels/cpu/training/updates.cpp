// The optimizers' updates, each in one pass. The compiler vectorizes the loops.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/training/updates.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/training/updates.h"
#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class Rule, class T, class... State>
HWY_NOINLINE void update_span(Rule rule, Index count, T* HWY_RESTRICT weights,
                              const T* HWY_RESTRICT grad, State* HWY_RESTRICT... state) {
  for (Index j = 0; j < count; ++j) rule.apply(weights[j], grad[j], state[j]...);
}

// Only a piece that has an extreme value goes without vectors.
template <class T>
HWY_NOINLINE void update_span(AdamRule<T> rule, Index count, T* HWY_RESTRICT weights,
                              const T* HWY_RESTRICT grad, T* HWY_RESTRICT mean,
                              T* HWY_RESTRICT mean_square) {
  constexpr Index kN = kLanes<T>;
  constexpr int kVectors = 4;  // in a piece
  const auto one_by_one = [=](Index first, Index end) __attribute__((noinline)) {
    for (Index j = first; j < end; ++j) rule.apply(weights[j], grad[j], mean[j], mean_square[j]);
  };
  const Vec<T> largest_grad(rule.kLargestRoot);
  const Vec<T> least_square(rule.least_square);
  Index j = 0;
  for (; j + kVectors * kN <= count; j += kVectors * kN) {
    const Vec<T> peak = join_pairwise<kVectors>(
        [&](int i) LUMAT_INLINE { return abs(load(grad + j + i * kN)); }, BetterNumber<End::max>());
    const Vec<T> least =
        join_pairwise<kVectors>([&](int i) LUMAT_INLINE { return load(mean_square + j + i * kN); },
                                BetterNumber<End::min>());
    if (HWY_LIKELY(hn::AllTrue(Tag<T>(), hn::And(peak <= largest_grad, least_square <= least)))) {
#pragma omp simd
      for (Index k = j; k < j + kVectors * kN; ++k)
        rule.apply_ordinary(weights[k], grad[k], mean[k], mean_square[k]);
    } else {
      one_by_one(j, j + kVectors * kN);
    }
  }
  one_by_one(j, count);
}

template <class Rule, class T, class... State>
void update(Rule rule, Out<T> weights, In<T> grad, State... state) {
  if (weights.gap_free() && grad.gap_free() && (state.gap_free() && ...)) {
    weights = weights.as_one_row();
  }
  for_blocks(weights.rows, weights.cols, [&](Index row, Index col, Index rows, Index cols) {
    for (Index i = row; i < row + rows; ++i) {
      update_span(rule, cols, weights.row(i) + col, grad.row(i) + col, (state.row(i) + col)...);
    }
  });
}

template <class T>
void sgd_update(Out<T> weights, In<T> grad, Out<T> velocity, SgdStep step) {
  if (step.momentum == 0) return update(SgdRule<T>(step), weights, grad);
  update(SgdRule<T>(step), weights, grad, velocity);
}

template <class T>
void adam_update(Out<T> weights, In<T> grad, Out<T> mean, Out<T> mean_square, AdamStep step) {
  update(AdamRule<T>(step), weights, grad, mean, mean_square);
}

void install_updates(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<sgd_update<T>>(kernels.sgd_update);
    bind<adam_update<T>>(kernels.adam_update);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_updates)
#endif
