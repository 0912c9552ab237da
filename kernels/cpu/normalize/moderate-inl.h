// Softmax subtracts a row's maximum only so that no exponential overflows or vanishes. A row of
// moderate values needs no such shift, which saves both time and a rounding.
#if defined(LUMAT_MODERATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_MODERATE_INL_H
#undef LUMAT_MODERATE_INL_H
#else
#define LUMAT_MODERATE_INL_H
#endif

#include "kernels/cpu/reduce/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The sum of 2^48 such exponentials, and its reciprocal, are still normal floats.
inline constexpr int kModerate = 50;

// Compared as integers, a NaN is the largest magnitude on every instruction set.
template <class T>
HWY_INLINE Vec<T> larger_magnitude(Vec<T> magnitude, Vec<T> x) {
  const math::BitsTag<T> bits;
  return hn::BitCast(Tag<T>(),
                     hn::Max(hn::BitCast(bits, magnitude.raw), hn::BitCast(bits, abs(x).raw)));
}

template <class T>
HWY_INLINE bool is_moderate(Vec<T> magnitude) {
  return hn::AllTrue(Tag<T>(), magnitude <= Vec<T>(kModerate));
}

// It gives up early, and looks first at the end, where a mask most likely has put -inf.
template <class T>
HWY_INLINE bool is_moderate(const T* row, Index count) {
  if (!(std::abs(row[count - 1]) <= kModerate)) return false;
  Vec<T> magnitude(0);
  const auto watch = [&]<int N>(const Vec<T>(&x)[N]) LUMAT_INLINE {
    LUMAT_UNROLL
    for (int i = 0; i < N; ++i) magnitude = larger_magnitude(magnitude, x[i]);
  };
  constexpr Index kBlock = 32 * kLanes<T>;
  for (Index first = 0; first < count && is_moderate(magnitude); first += kBlock) {
    scan_row(row + first, std::min(kBlock, count - first), Vec<T>(0), watch);
  }
  return is_moderate(magnitude);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
