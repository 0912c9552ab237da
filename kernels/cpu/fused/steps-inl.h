// Each formula as a step of a Program: one loop over a run of whole vectors.
#if defined(LUMAT_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_STEPS_INL_H
#undef LUMAT_STEPS_INL_H
#else
#define LUMAT_STEPS_INL_H
#endif

#include <utility>

#include "kernels/common/fused/program.h"
#include "kernels/cpu/elementwise/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Steps that cost no more than the loop around them. Unrolling these makes a kernel of cheap steps
// up to 1.5 times as fast.
constexpr bool is_short(std::string_view name) {
  constexpr std::array<std::string_view, 15> kShort{"plus", "minus",   "mul_elem", "square", "abs",
                                                    "relu", "maximum", "minimum",  "where",  "eq",
                                                    "ne",   "lt",      "le",       "gt",     "ge"};
  return std::find(kShort.begin(), kShort.end(), name) != kShort.end();
}

// The vectors of a value. One that is the same everywhere is a single vector, with an advance of 0.
template <class T>
struct Run {
  const T* first;
  Index advance;
};

template <class F, bool kIsShort, class T, std::size_t... kOperand>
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
  if constexpr (kIsShort) fill.template operator()<4>(vectors / 4);
  fill.template operator()<1>(kIsShort ? vectors % 4 : vectors);
}

// Computes at least `count` elements from the values in the given slots.
template <class F, bool kIsShort, class T>
void run_step(T* out, Index count, const Run<T>* values, const int* slots) {
  fill_run<F, kIsShort>(out, count, values, slots,
                        std::make_index_sequence<F::kInputs + F::kParameters>());
}

#define LUMAT_STEP(name, ...) &run_step<formulas::name##_formula, is_short(#name), T>,
template <class T>
inline constexpr std::array kSteps{LUMAT_FORMULAS(LUMAT_STEP)};
#undef LUMAT_STEP

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
