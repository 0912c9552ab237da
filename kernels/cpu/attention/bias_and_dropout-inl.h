// What the options bias and dropout do to a block of scores, whose first key is `key`.
#if defined(LUMAT_BIAS_AND_DROPOUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_BIAS_AND_DROPOUT_INL_H
#undef LUMAT_BIAS_AND_DROPOUT_INL_H
#else
#define LUMAT_BIAS_AND_DROPOUT_INL_H
#endif

#include "kernels/cpu/attention/attention_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The bias is the same along each diagonal. Key j meets query i on number kKeyBlock + i - j.
inline constexpr Index kDiagonals = kQueryBlock + kKeyBlock;

// Calls work(score, key in the block, query in the block) on what the mask allows, in vectors.
template <class T, class Work>
HWY_INLINE void for_seen_scores(T* scores, KeyMask mask, Work work) {
  for (Index j = 0; j < mask.keys; ++j) {
    const Index end = mask.end_of_queries(j);
#pragma omp simd
    for (Index i = mask.first_query(j); i < end; ++i) work(scores[j * kScoreStride<T> + i], j, i);
  }
}

template <class T>
HWY_NOINLINE void add_bias(T* scores, const QueryBlock& block, Index key) {
  const KeyMask mask = block.mask_at(key);
  T diagonals[kDiagonals];
  for (Index d = kKeyBlock - mask.keys; d < kKeyBlock + mask.queries; ++d)
    diagonals[d] = block.head.bias<T>(key - block.first + kKeyBlock - d);
  for_seen_scores(scores, mask, [&](T& score, Index j, Index i) LUMAT_INLINE {
    score += diagonals[kKeyBlock + i - j];
  });
}

// Adds the gradients of the scores to that of the bias, and then turns them into those of q·k.
template <class T>
HWY_NOINLINE void take_bias_grad(const View& of_bias, T* of_scores, const QueryBlock& block,
                                 Index key, T scale) {
  const KeyMask mask = block.mask_at(key);
  T diagonals[kDiagonals]{};
  for_seen_scores(of_scores, mask, [&](T& grad, Index j, Index i) LUMAT_INLINE {
    diagonals[kKeyBlock + i - j] += grad;
    grad *= scale;
  });
  T* sums = block.head.bias_grad<T>(of_bias, block.first);
  for (Index d = kKeyBlock - mask.keys; d < kKeyBlock + mask.queries; ++d)
    sums[block.head.bias_col(key - block.first + kKeyBlock - d)] += diagonals[d];
}

template <class T>
HWY_NOINLINE void drop_weights(T* weights, const Dropout dropout, const QueryBlock& block,
                               Index key) {
  std::uint32_t starts[kQueryBlock];
  std::uint32_t steps[kQueryBlock];
  for (Index i = 0; i < block.mask.queries; ++i) {
    const Dropout::Draws draws = block.head.draws(block.first + i);
    starts[i] = draws.start;
    steps[i] = draws.step;
  }
  const auto gain = static_cast<T>(dropout.gain);
  for_seen_scores(weights, block.mask_at(key), [&](T& weight, Index j, Index i) LUMAT_INLINE {
    weight *= dropout.factor({starts[i], steps[i]}, key + j, gain);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
