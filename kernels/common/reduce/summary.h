// The statistics of one column, and what normalize derives from them.
#pragma once

#include "kernels/common/reduce/reducers.h"

namespace lumat {

// The rows of Summaries::table, which has one column for each column of data.
enum SummaryRow : std::uint8_t { kPivotRow, kSumRow, kSquaresRow, kMinRow, kMaxRow, kSummaryRows };

// The rows of a scaling, in the order of the inputs of the formula `rescale`.
enum ScalingRow : std::uint8_t { kCentreRow, kGainRow, kOffsetRow, kScalingRows };

template <class T, class AnyMoments = Moments>
struct Summary {
  AnyMoments moments;
  T min;
  T max;
};

namespace reducers {

template <class T, class Spread = SquaredDeviations<T>>
struct Summarize {
  using State = Summary<T, typename Spread::State>;
  using Min = Extreme<T, End::min>;
  using Max = Extreme<T, End::max>;

  LUMAT_ANY_DEVICE static State identity() {
    return {Spread::identity(), Min::identity(), Max::identity()};
  }
  LUMAT_ANY_DEVICE static State merge(State a, State b) {
    return {Spread::merge(a.moments, b.moments), Min::merge(a.min, b.min),
            Max::merge(a.max, b.max)};
  }
  template <int N, class Position>
  LUMAT_ANY_DEVICE static void add(State& state, const T (&x)[N], Position position) {
    Spread::add(state.moments, x, position);
    Min::add(state.min, x, position);
    Max::add(state.max, x, position);
  }
};

}  // namespace reducers

LUMAT_ANY_DEVICE Summary<double> load_summary(Summaries from, Index col) {
  const Strided<double> table = from.table;
  return {
      {from.count, table.at(kPivotRow, col), table.at(kSumRow, col), table.at(kSquaresRow, col)},
      table.at(kMinRow, col),
      table.at(kMaxRow, col)};
}

LUMAT_ANY_DEVICE void store_summary(Strided<double> table, Index col, Summary<double> summary) {
  table.at(kPivotRow, col) = summary.moments.pivot;
  table.at(kSumRow, col) = summary.moments.sum;
  table.at(kSquaresRow, col) = summary.moments.squares;
  table.at(kMinRow, col) = summary.min;
  table.at(kMaxRow, col) = summary.max;
}

// The table of empty statistics is uninitialized, and is not read.
template <class T, class AnyMoments>
LUMAT_ANY_DEVICE void extend_summary(Summaries into, Index col, Summary<T, AnyMoments> addition) {
  const Moments moments = addition.moments;
  Summary<double> summary{moments, addition.min, addition.max};
  if (into.count > 0)
    summary = reducers::Summarize<double>::merge(load_summary(into, col), summary);
  store_summary(into.table, col, summary);
}

template <class T>
struct Scaling {
  T centre;
  T gain;
  T offset;
};

// The mean does not fit a T, so the centre is the nearest T and the offset carries the rest.
template <class T>
LUMAT_ANY_DEVICE Scaling<T> scaling_by(Summary<double> summary, double spread) {
  const double pivot = summary.moments.pivot;
  const double mean_offset = summary.moments.mean_offset();
  // Squares that have overflowed must show in the result, which a gain of 0 would hide.
  const double reciprocal = spread < kInfinity<double> ? 1 / spread : kNaN<double>;
  const double gain = summary.min == summary.max ? 1 : reciprocal;
  const T centre = static_cast<T>(pivot + mean_offset);
  return {centre, static_cast<T>(gain), static_cast<T>((centre - pivot - mean_offset) * gain)};
}

template <class T>
LUMAT_ANY_DEVICE Scaling<T> minmax_scaling(Summary<double> summary) {
  const double below = summary.moments.pivot - summary.min + summary.moments.mean_offset();
  const double above = summary.max - summary.moments.pivot - summary.moments.mean_offset();
  const double spread = below > above ? below : above;
  const Scaling<T> nearest = scaling_by<T>(summary, spread);
  // Rounding must not carry the extremes out of [-1, 1], whether the device fuses the step or not.
  const auto leaves_range = [&](double x) {
    const T centred = static_cast<T>(x) - nearest.centre;
    return std::abs(std::fma(centred, nearest.gain, nearest.offset)) > 1 ||
           std::abs(std::fma(centred, nearest.gain, T{0}) + nearest.offset) > 1;
  };
  constexpr double kMargin = 1 + (sizeof(T) == 4 ? 0x1p-22 : 0x1p-51);
  const bool overshoots = leaves_range(summary.min) || leaves_range(summary.max);
  return overshoots ? scaling_by<T>(summary, spread * kMargin) : nearest;
}

template <class T>
LUMAT_ANY_DEVICE void store_scaling(Out<T> out, Index col, Summary<double> summary,
                                    NormalizeMode mode, double degrees) {
  const double deviation = std::sqrt(summary.moments.squared_deviations() / degrees);
  const Scaling<T> scaling =
      mode == NormalizeMode::minmax
          ? minmax_scaling<T>(summary)
          : scaling_by<T>(summary, mode == NormalizeMode::meanvar ? deviation : 1);
  out.at(kCentreRow, col) = scaling.centre;
  out.at(kGainRow, col) = scaling.gain;
  out.at(kOffsetRow, col) = scaling.offset;
}

}  // namespace lumat
