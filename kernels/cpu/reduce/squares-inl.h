// Squares a row of doubles again, if that has gone out of range.
#if defined(LUMAT_SQUARES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_SQUARES_INL_H
#undef LUMAT_SQUARES_INL_H
#else
#define LUMAT_SQUARES_INL_H
#endif

#include "kernels/common/reduce/squares.h"
#include "kernels/cpu/reduce/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The reducer's state for row / unit, and that unit.
template <class Reducer>
HWY_NOINLINE std::pair<typename Reducer::State, double> reduce_in_unit(const double* row,
                                                                       Index count) {
  constexpr Index kPiece = 512;
  const double unit = unit_for_squares(
      reduce_span(reducers::Sum<double, Term::magnitude>(), row, count, 0).value());
  auto state = Reducer::identity();
  for (Index first = 0; first < count; first += kPiece) {
    double scaled[kPiece];
    const Index length = std::min(kPiece, count - first);
    for (Index i = 0; i < length; ++i) scaled[i] = row[first + i] / unit;
    state = Reducer::merge(state, reduce_span(Reducer(), scaled, length, first));
  }
  return {state, unit};
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
