// The reductions as partial states that merge, so that both back ends can split the work freely and
// still agree on accuracy, NaN and ties.
//
// A reducer has a State, its identity(), merge(a, b) and value(state). On a GPU,
// add(state, x, position) takes in a short array of elements, of which x[i] is at position(i).
// Positions count from 0, and rise with i.
#pragma once

#include <cmath>
#include <limits>

#include "kernels/parameters.h"

namespace lumat {

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();
template <class T>
inline constexpr T kLargest = std::numeric_limits<T>::max();

// A running sum together with what rounding took from it.
template <class T>
struct CompensatedSum {
  T sum;
  T lost;

  LUMAT_ANY_DEVICE void add(T x) {
    const T next = sum + x;
    const T kept = next - sum;
    lost += (sum - (next - kept)) + (x - kept);
    sum = next;
  }
  LUMAT_ANY_DEVICE void add(CompensatedSum other) {
    add(other.sum);
    lost += other.lost;
  }
  // An infinite sum leaves NaN in `lost`.
  LUMAT_ANY_DEVICE T value() const { return sum + (std::isnan(lost) ? T{0} : lost); }
};

// A running sum of values of type T that is more precise than T: a double for float, and a
// compensated sum for double.
template <class T>
struct Total {
  double sum;

  LUMAT_ANY_DEVICE void add(double x) { sum += x; }
  LUMAT_ANY_DEVICE void add(Total other) { sum += other.sum; }
  LUMAT_ANY_DEVICE double value() const { return sum; }
};

template <>
struct Total<double> : CompensatedSum<double> {};

// The sum of term(x[i]) for kCount values of i. In pairs, each term is rounded few times.
template <int kCount, class T, class Term>
LUMAT_ANY_DEVICE T pairwise_sum(const T* x, Term term) {
  constexpr int kHalf = kCount / 2;
  if constexpr (kCount == 1) {
    return term(x[0]);
  } else {
    return pairwise_sum<kHalf>(x, term) + pairwise_sum<kCount - kHalf>(x + kHalf, term);
  }
}

// The sums of x - pivot and its square. With the pivot among the data, the variance does not
// cancel away however far the data lie from 0, and that of equal values is exactly 0.
struct Moments {
  double count;
  double pivot;
  double sum;
  double squares;

  LUMAT_ANY_DEVICE double mean_offset() const { return sum / count; }
  LUMAT_ANY_DEVICE double squared_deviations() const {
    const double result = squares - sum * mean_offset();
    return result < 0 ? 0 : result;
  }
  LUMAT_ANY_DEVICE Moments about(double centre) const {
    const double shift = pivot - centre;
    return {count, centre, sum + count * shift, squares + shift * (2 * sum + count * shift)};
  }
};

// The result's pivot is the joint mean. Neither side may be empty.
LUMAT_ANY_DEVICE Moments combine(Moments a, Moments b) {
  const double count = a.count + b.count;
  const double mean = a.pivot + (a.sum + b.about(a.pivot).sum) / count;
  const Moments left = a.about(mean);
  const Moments right = b.about(mean);
  return {count, mean, left.sum + right.sum, left.squares + right.squares};
}

// The sum of exp(x - shift), for a finite shift at or near the maximum.
struct ExpSum {
  double shift;
  double sum;
};

#ifndef __CUDACC_RTC__  // which has no constant for infinity
// A softmax row without a finite maximum is NaN throughout.
LUMAT_ANY_DEVICE double softmax_divisor(ExpSum row) {
  return row.sum > 0 && row.sum < kInfinity<double> ? row.sum : kNaN<double>;
}
#endif

namespace reducers {

enum class Term : std::uint8_t { plain, magnitude, square };

template <class T, Term kTerm = Term::plain>
struct Sum {
  using State = Total<T>;

  LUMAT_ANY_DEVICE static State identity() { return {}; }
  LUMAT_ANY_DEVICE static double value(State state) { return state.value(); }
  LUMAT_ANY_DEVICE static State merge(State a, State b) {
    a.add(b);
    return a;
  }
  template <int N, class Position>
  LUMAT_ANY_DEVICE static void add(State& state, const T (&x)[N], Position) {
    state.add(pairwise_sum<N>(x, [](T a) {
      return kTerm == Term::square ? a * a : (kTerm == Term::magnitude ? std::abs(a) : a);
    }));
  }
};

template <class T>
struct SquaredDeviations {
  using State = Moments;

  LUMAT_ANY_DEVICE static State identity() { return {}; }
  LUMAT_ANY_DEVICE static double value(State state) { return state.squared_deviations(); }
  LUMAT_ANY_DEVICE static State merge(State a, State b) {
    if (a.count == 0) return b;
    return b.count == 0 ? a : combine(a, b);
  }
  template <int N, class Position>
  LUMAT_ANY_DEVICE static void add(State& state, const T (&x)[N], Position) {
    if (state.count == 0) state.pivot = x[0];
    state.count += N;
    LUMAT_UNROLL
    for (int i = 0; i < N; ++i) {
      const double deviation = x[i] - state.pivot;
      state.sum += deviation;
      state.squares += deviation * deviation;
    }
  }
};

enum class End : std::uint8_t { max, min };

template <class T, End kEnd>
struct Extreme {
  using State = T;

  LUMAT_ANY_DEVICE static bool beats(T a, T b) { return kEnd == End::max ? a > b : a < b; }
  LUMAT_ANY_DEVICE static State identity() {
    return kEnd == End::max ? -kInfinity<T> : kInfinity<T>;
  }
  LUMAT_ANY_DEVICE static double value(State state) { return state; }
  LUMAT_ANY_DEVICE static State merge(T a, T b) { return beats(a, b) || std::isnan(a) ? a : b; }
  template <int N, class Position>
  LUMAT_ANY_DEVICE static void add(State& state, const T (&x)[N], Position) {
    LUMAT_UNROLL
    for (int i = 0; i < N; ++i) state = merge(state, x[i]);
  }
};

// NaN beats every number, and the earlier position wins a tie.
template <class T, End kEnd>
struct ArgExtreme {
  struct State {
    T best;
    Index position;
  };

  LUMAT_ANY_DEVICE static bool beats(T a, T b) {
    return Extreme<T, kEnd>::beats(a, b) || (std::isnan(a) && !std::isnan(b));
  }
  LUMAT_ANY_DEVICE static State identity() {
    return {Extreme<T, kEnd>::identity(), kLargest<Index>};
  }
  LUMAT_ANY_DEVICE static double value(State state) {
    return static_cast<double>(state.position + 1);
  }
  LUMAT_ANY_DEVICE static State merge(State a, State b) {
    const bool b_wins = a.position < b.position ? beats(b.best, a.best) : !beats(a.best, b.best);
    return b_wins ? b : a;
  }
  template <int N, class Position>
  LUMAT_ANY_DEVICE static void add(State& state, const T (&x)[N], Position position) {
    T best = x[0];
    int winner = 0;
    LUMAT_UNROLL
    for (int i = 1; i < N; ++i) {
      if (beats(x[i], best)) {
        best = x[i];
        winner = i;
      }
    }
    state = merge(state, {best, position(winner)});
  }
};

template <class T>
struct LogSumExp {
  using State = ExpSum;

  LUMAT_ANY_DEVICE static State identity() { return {-kLargest<T>, 0}; }
  LUMAT_ANY_DEVICE static double value(State state) { return state.shift + std::log(state.sum); }
  LUMAT_ANY_DEVICE static State merge(State a, State b) {
    const State high = a.shift < b.shift ? b : a;
    const State low = a.shift < b.shift ? a : b;
    return {high.shift, high.sum + low.sum * std::exp(low.shift - high.shift)};
  }
};

// Calls action.operator()<Reducer>() for a reduction that exists along both axes.
template <class T, class Action>
void visit(Reduction reduction, Action action) {
  switch (reduction) {
    case Reduction::sum: return action.template operator()<Sum<T>>();
    case Reduction::sum_of_squares: return action.template operator()<Sum<T, Term::square>>();
    case Reduction::squared_deviations: return action.template operator()<SquaredDeviations<T>>();
    case Reduction::max: return action.template operator()<Extreme<T, End::max>>();
    case Reduction::min: return action.template operator()<Extreme<T, End::min>>();
    case Reduction::argmax: return action.template operator()<ArgExtreme<T, End::max>>();
    case Reduction::argmin: return action.template operator()<ArgExtreme<T, End::min>>();
    default: __builtin_trap();
  }
}

// The same for all reductions, which exist along rows.
template <class T, class Action>
void visit_for_rows(Reduction reduction, Action action) {
  switch (reduction) {
    case Reduction::sum_of_magnitudes: return action.template operator()<Sum<T, Term::magnitude>>();
    case Reduction::logsumexp: return action.template operator()<LogSumExp<T>>();
    default: return visit<T>(reduction, action);
  }
}

}  // namespace reducers

}  // namespace lumat
