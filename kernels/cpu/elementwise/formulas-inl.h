// The shared formulas, for vectors.
#if defined(LUMAT_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_FORMULAS_INL_H
#undef LUMAT_FORMULAS_INL_H
#else
#define LUMAT_FORMULAS_INL_H
#endif

#include "kernels/common/elementwise/formula_table.h"
#include "kernels/cpu/simd/trigonometry-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

#undef LUMAT_FORMULA
#define LUMAT_FORMULA \
  template <class V>  \
  HWY_INLINE static V
#include "kernels/common/elementwise/formulas.inc"

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
