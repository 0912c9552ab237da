// Writes the results of reductions.
#if defined(LUMAT_RESULTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_RESULTS_INL_H
#undef LUMAT_RESULTS_INL_H
#else
#define LUMAT_RESULTS_INL_H
#endif

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Finishes `values` in place and stores them from the position `first` on.
inline void write_results(const Results& results, Index first, double* values, Index count) {
  if (results.divisor != 1) {
    const Vec<double> divisor(results.divisor);
    fill_row(values, count, [&](auto at) LUMAT_INLINE { return at(values) / divisor; });
  }
  if (results.take_root) {
    fill_row(values, count,
             [&](auto at) LUMAT_INLINE { return Vec<double>(hn::Sqrt(at(values).raw)); });
  }
  with_element_type(results.dtype, [&]<class To>() {
    if constexpr (!is_compact(kDTypeOf<To>)) {
      To* out = static_cast<To*>(results.data) + first * results.step;
      if (results.step == 1) return static_cast<void>(std::copy_n(values, count, out));
      for (Index i = 0; i < count; ++i) out[i * results.step] = static_cast<To>(values[i]);
    }
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
