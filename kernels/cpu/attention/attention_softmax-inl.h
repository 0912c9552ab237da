// The softmax of a block of attention's scores, and its gradient.
#if defined(LUMAT_ATTENTION_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ATTENTION_SOFTMAX_INL_H
#undef LUMAT_ATTENTION_SOFTMAX_INL_H
#else
#define LUMAT_ATTENTION_SOFTMAX_INL_H
#endif

#include "kernels/cpu/attention/attention_block-inl.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

struct KeyRange {
  Index first;
  Index end;
};

// Sets the masked scores of the vector of queries from `query` on to `filler`, as far as a tile of
// the products may read them. Returns the keys that this covers.
template <class T>
HWY_INLINE KeyRange mask_scores(T* scores, Index query, KeyMask mask, T filler) {
  const Tag<T> tag;
  const KeyRange keys{mask.first_key(query - kTileHeight + 1),
                      mask.end_of_keys(query + kLanes<T> + kTileHeight - 2)};
  const auto at = [&](Index key) { return scores + key * kScoreStride<T> + query; };
  const auto lanes = [](Index count) { return std::clamp<Index>(count, 0, kLanes<T>); };
  for (Index key = keys.first; key < mask.first_key(query + kLanes<T> - 1); ++key) {
    const auto sees = hn::FirstN(tag, lanes(key - mask.lag - query + 1));
    store(select(sees, load(at(key)), Vec<T>(filler)), at(key));
  }
  for (Index key = mask.end_of_keys(query); key < keys.end; ++key) {
    const auto is_blind = hn::FirstN(tag, lanes(key - mask.lead - query));
    store(select(is_blind, Vec<T>(filler), load(at(key))), at(key));
  }
  return keys;
}

// For each query of a block: its largest score so far, and the sum of exp(score - shift).
template <class T>
struct RunningSoftmax {
  T shifts[kQueryBlock];
  T sums[kQueryBlock] = {};
  T corrections[kQueryBlock];  // what the last update multiplied the earlier weights by

  RunningSoftmax() { std::fill_n(shifts, kQueryBlock, -kLargest<T>); }

  // Takes in a block of scores, and turns them into exp(score - shift).
  HWY_NOINLINE void update(T* scores, KeyMask mask) {
    for (Index query = 0; query < mask.queries; query += kLanes<T>) {
      const auto [first, keys] = mask_scores(scores, query, mask, -kInfinity<T>);
      const auto at = [&](Index key) { return scores + key * kScoreStride<T> + query; };
      const Vec<T> old_shift = load(shifts + query);
      Vec<T> shift = old_shift;
      for (Index key = first; key < keys; key += 2) {
        const T* next = at(std::min(key + 1, keys - 1));
        shift = max_of_numbers(shift, max_of_numbers(load(at(key)), load(next)));
      }
      Vec<T> sum(0);
#pragma GCC unroll 2
      for (Index key = first; key < keys; ++key) {
        const Vec<T> weight = math::exp_of_nonpositive(load(at(key)) - shift);
        store(weight, at(key));
        sum = sum + weight;
      }
      const Vec<T> correction = math::exp_of_nonpositive(old_shift - shift);
      store(shift, shifts + query);
      store(mul_add(load(sums + query), correction, sum), sums + query);
      store(correction, corrections + query);
    }
  }
};

// What the gradient of the softmax needs of each query of a block.
template <class T>
struct SoftmaxOfQueries {
  T shifts[kQueryBlock] = {};
  T factors[kQueryBlock] = {};
  T expected[kQueryBlock] = {};  // Σ weight·its gradient, which is output·grad

  // Turns the scores into weights, and the gradients of the weights into those of q·k.
  HWY_NOINLINE void differentiate(T* scores, T* grads, KeyMask mask, T scale) const {
    for (Index query = 0; query < mask.queries; query += kLanes<T>) {
      mask_scores(grads, query, mask, T{0});
      const auto [first, keys] = mask_scores(scores, query, mask, -kInfinity<T>);
      const Vec<T> shift = load(shifts + query);
      const Vec<T> factor = load(factors + query);
      const Vec<T> mean = load(expected + query);
#pragma GCC unroll 2
      for (Index at = first * kScoreStride<T> + query; at < keys * kScoreStride<T>;
           at += kScoreStride<T>) {
        const Vec<T> weight = math::exp_of_nonpositive(load(scores + at) - shift) * factor;
        store(weight, scores + at);
        store((load(grads + at) - mean) * Vec<T>(scale) * weight, grads + at);
      }
    }
  }
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
