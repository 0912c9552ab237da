// Reducers that square doubles of any size, in the units of kernels/common/reduce/squares.h.
#pragma once

#include "kernels/common/reduce/squares.h"
#include "kernels/cuda/reduce/float_reducers.cuh"

namespace lumat::cuda {

// The state that the values would have left, had each been multiplied by `ratio`.
__device__ inline Total<double> rescaled(Total<double> squares, double ratio) {
  return {squares.sum * ratio * ratio, squares.lost * ratio * ratio};
}

__device__ inline Moments rescaled(Moments moments, double ratio) {
  return {moments.count, moments.pivot * ratio, moments.sum * ratio,
          moments.squares * ratio * ratio};
}

// Runs the reducer Plain in the unit of the largest value so far. Ordinary data pay for finding
// that value, which takes integer instructions alone.
template <class Plain>
struct InUnits {
  struct State {
    typename Plain::State plain;
    double unit;

    __device__ State in(double larger) const {
      return {rescaled(plain, unit * reciprocal(larger)), larger};
    }
  };

  __device__ static double reciprocal(double unit) {
    return unit == 1 ? 1 : (unit < 1 ? kLargeUnit : kSmallUnit);
  }

  __device__ static State identity() { return {Plain::identity(), kSmallUnit}; }
  __device__ static double value(State state) { return Plain::value(state.plain); }
  __device__ static double unit(State state) { return state.unit; }
  __device__ static State merge(State a, State b) {
    if (a.unit < b.unit) a = a.in(b.unit);
    if (b.unit < a.unit) b = b.in(a.unit);
    return {Plain::merge(a.plain, b.plain), a.unit};
  }
  template <int N, class Position>
  __device__ static void add(State& state, const double (&x)[N], Position position) {
    Unit peak(x[0]);
    LUMAT_UNROLL
    for (int i = 1; i < N; ++i) peak = Unit<double>::larger(peak, Unit(x[i]));
    const double unit = unit_for_squares(peak.size());
    if (unit > state.unit) state = state.in(unit);
    if (state.unit == 1) return Plain::add(state.plain, x, position);
    double scaled[N];
    LUMAT_UNROLL
    for (int i = 0; i < N; ++i) scaled[i] = x[i] * reciprocal(state.unit);
    Plain::add(state.plain, scaled, position);
  }
};

template <class Reducer>
struct Widened : Replacement<Reducer> {};
template <>
struct Widened<reducers::Sum<double, reducers::Term::square>>
    : std::type_identity<InUnits<reducers::Sum<double, reducers::Term::square>>> {};
template <>
struct Widened<reducers::SquaredDeviations<double>>
    : std::type_identity<InUnits<reducers::SquaredDeviations<double>>> {};

// What a GPU uses for a reduction whose result goes to a ResultSink.
template <class Reducer>
using ForResults = typename Widened<Reducer>::type;

}  // namespace lumat::cuda
