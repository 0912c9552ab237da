// Each kind of step of a Program, as one loop over a run of whole vectors.
#if defined(LUMAT_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_STEPS_INL_H
#undef LUMAT_STEPS_INL_H
#else
#define LUMAT_STEPS_INL_H
#endif

#include <utility>

#include "kernels/cpu/helpers/trigonometry-inl.h"
#include "kernels/program.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

#undef LUMAT_FORMULA
#define LUMAT_FORMULA \
  template <class V>  \
  HWY_INLINE static V
#include "kernels/formulas.inc"
#include "kernels/step_functions.inc"

// Steps so short that the loop around them would cost as much.
constexpr bool is_short(std::string_view name) {
  constexpr std::array<std::string_view, 15> kShort{"plus", "minus",   "mul_elem", "square", "abs",
                                                    "relu", "maximum", "minimum",  "where",  "eq",
                                                    "ne",   "lt",      "le",       "gt",     "ge"};
  return std::find(kShort.begin(), kShort.end(), name) != kShort.end();
}

// A type for each kind, to instantiate the loop with.
#define LUMAT_STEP_TYPE(name, inputs, parameters, domain)                              \
  struct name##_step {                                                                 \
    static constexpr bool kIsShort = is_short(#name);                                  \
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
  const auto fill = [&]<int kVectors>(Index turns) LUMAT_INLINE {
    for (const T* end = out + turns * kVectors * kLanes<T>; out != end;
         out += kVectors * kLanes<T>) {
      LUMAT_UNROLL
      for (int k = 0; k < kVectors; ++k) {
        store(F::of(load(operands[kOperand].first + k * operands[kOperand].advance)...),
              out + k * kLanes<T>);
      }
      ((operands[kOperand].first += kVectors * operands[kOperand].advance), ...);
    }
  };
  const std::size_t vectors = (count + kLanes<T> - 1) / std::size_t{kLanes<T>};
  if constexpr (F::kIsShort) fill.template operator()<4>(vectors / 4);
  fill.template operator()<1>(F::kIsShort ? vectors % 4 : vectors);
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
