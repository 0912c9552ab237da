// Reducers that keep float data in float. A GeForce or a T4 does double arithmetic at a 32nd or a
// 64th of float's rate, so the states of kernels/common/reduce/reducers.h would leave its memory
// bus idle. Compensated sums stand in for a double's precision, and a Unit for its range.
#pragma once

#include "kernels/common/reduce/reducers.h"
#include "kernels/cuda/reduce/unit.cuh"

namespace lumat::cuda {

template <int N>
__device__ Unit<float> unit_of(const float (&x)[N]) {
  float peak = std::abs(x[0]);
  LUMAT_UNROLL
  for (int i = 1; i < N; ++i) peak = std::fmax(peak, std::abs(x[i]));
  return Unit(peak);
}

__device__ inline CompensatedSum<float> times(CompensatedSum<float> x, float power_of_two) {
  return {x.sum * power_of_two, x.lost * power_of_two};
}

struct FloatSquares {
  struct State {
    Unit<float> unit;
    CompensatedSum<float> squares;  // in units squared

    __device__ State in(Unit<float> larger) const {
      const float ratio = unit.size() * larger.reciprocal();
      return {larger, times(squares, ratio * ratio)};
    }
  };

  __device__ static State identity() { return {}; }
  __device__ static double value(State state) {
    const double unit = state.unit.size();
    return state.squares.value() * unit * unit;
  }
  __device__ static State merge(State a, State b) {
    a = a.in(Unit<float>::larger(a.unit, b.unit));
    a.squares.add(b.in(a.unit).squares.value());
    return a;
  }
  template <int N, class Position>
  __device__ static void add(State& state, const float (&x)[N], Position) {
    const Unit unit = unit_of(x);
    const auto square = [scale = unit.reciprocal()](float a) { return (a * scale) * (a * scale); };
    state = merge(state, {unit, {pairwise_sum<N>(x, square), 0}});
  }
};

// The mean and the squared deviations from it, which merge as in Chan, Golub and LeVeque's update.
struct FloatDeviations {
  struct State {
    float count;  // only a weight, so it need not be exact
    Unit<float> unit;
    CompensatedSum<float> mean;     // in units
    CompensatedSum<float> squares;  // in units squared

    __device__ State in(Unit<float> larger) const {
      const float ratio = unit.size() * larger.reciprocal();
      return {count, larger, times(mean, ratio), times(squares, ratio * ratio)};
    }
    __device__ operator Moments() const {
      const double size = unit.size();
      return {count, (double{mean.sum} + mean.lost) * size, 0, squares.value() * size * size};
    }
  };

  __device__ static State identity() { return {}; }
  __device__ static double value(State state) {
    const Moments moments = state;
    return moments.squares;
  }
  __device__ static State merge(State a, State b) {
    if (a.count == 0) return b;
    a = a.in(Unit<float>::larger(a.unit, b.unit));
    b = b.in(a.unit);
    const float apart = (b.mean.sum - a.mean.sum) + (b.mean.lost - a.mean.lost);
    const float move = apart * (b.count / (a.count + b.count));
    a.mean.add(move);
    a.squares.add(b.squares.value() + apart * move * a.count);
    a.count += b.count;
    return a;
  }
  // Measured from the first element, the mean keeps its precision however far the data lie from 0,
  // and that of equal values is exact.
  template <int N, class Position>
  __device__ static void add(State& state, const float (&x)[N], Position) {
    const Unit unit = unit_of(x);
    const float first = x[0] * unit.reciprocal();
    const auto from_first = [&](float a) { return a * unit.reciprocal() - first; };
    const float offset = pairwise_sum<N>(x, from_first) * (1.0F / N);
    const auto square = [&](float a) {
      return (from_first(a) - offset) * (from_first(a) - offset);
    };
    State batch{N, unit, {first, 0}, {pairwise_sum<N>(x, square), 0}};
    batch.mean.add(offset);
    state = merge(state, batch);
  }
};

// The sum of exp(x - shift) in one pass, for a finite shift at or near the maximum. It serves
// double too.
template <class T>
struct OnlineExpSum {
  struct State {
    T shift;
    T sum;

    // A softmax row without a finite maximum is NaN throughout.
    __device__ T divisor() const { return sum > 0 && sum < kInfinity<T> ? sum : kNaN<T>; }
  };

  __device__ static State identity() { return {-kLargest<T>, 0}; }
  __device__ static double value(State state) { return state.shift + std::log(state.sum); }
  __device__ static State merge(State a, State b) {
    const State high = a.shift < b.shift ? b : a;
    const State low = a.shift < b.shift ? a : b;
    return {high.shift, high.sum + low.sum * std::exp(low.shift - high.shift)};
  }
  template <int N, class Position>
  __device__ static void add(State& state, const T (&x)[N], Position) {
    T peak = x[0];
    LUMAT_UNROLL
    for (int i = 1; i < N; ++i) peak = std::fmax(peak, x[i]);
    // Letting the shift trail the maximum by up to 1 makes rescaling, and its rounding, rare.
    if (peak - state.shift > 1) {
      const T shift = std::fmin(peak, kLargest<T>);
      state = {shift, state.sum * std::exp(state.shift - shift)};
    }
    state.sum += pairwise_sum<N>(x, [&](T a) { return std::exp(a - state.shift); });
  }
};

template <class Reducer>
struct Replacement : std::type_identity<Reducer> {};
template <>
struct Replacement<reducers::Sum<float, reducers::Term::square>>
    : std::type_identity<FloatSquares> {};
template <>
struct Replacement<reducers::SquaredDeviations<float>> : std::type_identity<FloatDeviations> {};
template <class T>
struct Replacement<reducers::LogSumExp<T>> : std::type_identity<OnlineExpSum<T>> {};

// What a GPU uses for a reducer of kernels/common/reduce/reducers.h.
template <class Reducer>
using OnGpu = typename Replacement<Reducer>::type;

}  // namespace lumat::cuda
