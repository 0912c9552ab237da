// Each kind of step of a Program, as one loop over a run of whole vectors.
#if defined(LUMAT_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_STEPS_INL_H
#undef LUMAT_STEPS_INL_H
#else
#define LUMAT_STEPS_INL_H
#endif

#include <utility>

#include "kernels/cpu/step_functions-inl.h"
#include "kernels/program.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

#undef LUMAT_FORMULA
#define LUMAT_FORMULA \
  template <class V>  \
  HWY_INLINE static V
#include "kernels/formulas.inc"
#include "kernels/step_functions.inc"

// A type for each kind, to instantiate the loop with.
#define LUMAT_STEP_TYPE(name, inputs, parameters, domain)                              \
  struct name##_step {                                                                 \
    static constexpr int kOperands = count_names(inputs) + count_names(parameters);    \
    LUMAT_FORMULA of(V first, auto... rest) { return formulas::name(first, rest...); } \
  };
LUMAT_STEP_KINDS(LUMAT_STEP_TYPE)
#undef LUMAT_STEP_TYPE

// The vectors of a value. One that is the same everywhere is a single vector, with an advance of 0.
template <class T>
struct Run {
  const T* first;
  Index advance;
};

template <class F, class T, std::size_t... kOperand>
HWY_INLINE void fill_run(T* out, Index count, const Run<T>* values, const int* slots,
                         std::index_sequence<kOperand...>) {
  Run<T> operands[] = {values[slots[kOperand]]...};
  for (const T* end = out + count; out < end; out += kLanes<T>) {
    store(F::of(load(operands[kOperand].first)...), out);
    ((operands[kOperand].first += operands[kOperand].advance), ...);
  }
}

// Computes at least `count` elements from the values in the given slots.
template <class F, class T>
void run_step(T* out, Index count, const Run<T>* values, const int* slots) {
  fill_run<F>(out, count, values, slots, std::make_index_sequence<F::kOperands>());
}

#define LUMAT_STEP(name, inputs, parameters, domain) &run_step<name##_step, T>,
template <class T>
inline constexpr std::array kSteps{LUMAT_STEP_KINDS(LUMAT_STEP)};
#undef LUMAT_STEP

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
