// Reductions of one stretch of a row.
#if defined(LUMAT_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ROW_INL_H
#undef LUMAT_ROW_INL_H
#else
#define LUMAT_ROW_INL_H
#endif

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The work of an exponential, in elements of cheap work.
inline constexpr Index kExpCost = 4;

// Calls take(x) on the row's vectors in arrays of four, then of one, and last on the leftover
// elements among `filler`.
template <class T, class Take>
HWY_INLINE void scan_row(const T* row, Index count, Vec<T> filler, Take take) {
  constexpr Index kN = kLanes<T>;
  Index col = 0;
  for (; col < (count & -(4 * kN)); col += 4 * kN) {
    const T* at = row + col;
    const Vec<T> x[] = {load(at), load(at + kN), load(at + 2 * kN), load(at + 3 * kN)};
    take(x);
  }
  for (; col < (count & -kN); col += kN) {
    const Vec<T> x[] = {load(row + col)};
    take(x);
  }
  if (col < count) {
    const Vec<T> x[] = {load_leftover(row, count, filler)};
    take(x);
  }
}

// So few additions meet in one lane of a block that their rounding stays within the promise.
template <class T>
inline constexpr Index kSumBlock = 32 * kLanes<T>;

// The sum of block(first, count), which returns a vector of partial sums, over a row.
template <class T, class Block>
HWY_INLINE Total<T> sum_in_blocks(Index count, Block block) {
  if (count <= kSumBlock<T>) return {sum_of_lanes(block(0, count))};
  Totals<T> totals;
  Index first = 0;
  for (; first + kSumBlock<T> <= count; first += kSumBlock<T>) {
    totals.add(widen(block(first, kSumBlock<T>)));
  }
  if (first < count) totals.add(widen(block(first, count - first)));
  return totals.all();
}

// The sum of term(x) over a row, where term(filler) is 0.
template <class T, class Map>
HWY_INLINE Total<T> sum_terms(const T* row, Index count, T filler, Map term) {
  return sum_in_blocks<T>(count, [&](Index first, Index length) LUMAT_INLINE {
    Vec<T> sum(0);
    scan_row(row + first, length, Vec<T>(filler), [&]<int N>(const Vec<T>(&x)[N]) LUMAT_INLINE {
      sum = sum + join_pairwise<N>([&](int i) LUMAT_INLINE { return term(x[i]); }, Plus());
    });
    return sum;
  });
}

template <class T>
HWY_INLINE Total<T> row_sum(const T* row, Index count) {
  return sum_terms(row, count, T{0}, [](Vec<T> x) LUMAT_INLINE { return x; });
}

// In every lane: the maximum, or any value if the row has a NaN.
template <class T>
HWY_INLINE Vec<T> row_peak(const T* row, Index count) {
  const BetterNumber<End::max> higher;
  Vec<T> peak(row[0]);
  scan_row(row, count, peak, [&]<int N>(const Vec<T>(&x)[N]) LUMAT_INLINE {
    peak = higher(peak, join_pairwise<N>([&](int i) LUMAT_INLINE { return x[i]; }, higher));
  });
  return hn::MaxOfLanes(Tag<T>(), peak.raw);
}

// Each reduce_span gives its reducer's State for `count` elements from the position `first` on.

template <class T, Term kTerm>
HWY_INLINE Total<T> reduce_span(reducers::Sum<T, kTerm>, const T* row, Index count, Index) {
  if constexpr (kTerm == Term::square) {
    Lanes<reducers::Sum<T, kTerm>> lanes(Vec<T>(0));
    scan_row(row, count, Vec<T>(0), [&](const auto& x) LUMAT_INLINE { lanes.add(x, 0); });
    return lanes.totals.all();
  } else if constexpr (kTerm == Term::magnitude) {
    return sum_terms(row, count, T{0}, [](Vec<T> x) LUMAT_INLINE { return abs(x); });
  } else {
    return row_sum(row, count);
  }
}

template <class T>
HWY_INLINE Moments moments_about_first(const T* row, Index count) {
  const Vec<T> pivot(row[0]);
  Lanes<reducers::SquaredDeviations<T>> lanes(pivot);
  scan_row(row, count, pivot, [&](const auto& x) LUMAT_INLINE { lanes.add(x, 0); });
  return {static_cast<double>(count), row[0], sum_of_lanes(lanes.sum), sum_of_lanes(lanes.squares)};
}

// An outlier as the pivot costs precision in proportion to the count, so the pivot is renewed.
template <class T>
HWY_INLINE Moments reduce_span(reducers::SquaredDeviations<T>, const T* row, Index count, Index) {
  constexpr Index kPerPivot = sizeof(T) == 4 ? kTaskElements : 512;
  Moments moments{};
  for (Index col = 0; col < count; col += kPerPivot) {
    const Moments block = moments_about_first(row + col, std::min(kPerPivot, count - col));
    moments = col == 0 ? block : combine(moments, block);
  }
  return moments;
}

template <class T, End kEnd>
HWY_INLINE T reduce_span(reducers::Extreme<T, kEnd>, const T* row, Index count, Index) {
  const Tag<T> tag;
  const BetterNumber<kEnd> better;
  Vec<T> best(row[0]);
  Mask<T> saw_nan = is_nan(best);
  scan_row(row, count, best, [&]<int N>(const Vec<T>(&x)[N]) LUMAT_INLINE {
    best = better(best, join_pairwise<N>([&](int i) LUMAT_INLINE { return x[i]; }, better));
    saw_nan = hn::Or(saw_nan, any_nan(x));
  });
  if (HWY_UNLIKELY(!hn::AllFalse(tag, saw_nan))) return kNaN<T>;
  return hn::GetLane(kEnd == End::max ? hn::MaxOfLanes(tag, best.raw)
                                      : hn::MinOfLanes(tag, best.raw));
}

// Finding the extreme and then its place, in cache, is faster than carrying positions along.
template <class T, End kEnd>
HWY_INLINE auto reduce_span(reducers::ArgExtreme<T, kEnd>, const T* row, Index count, Index first) {
  using State = typename reducers::ArgExtreme<T, kEnd>::State;
  const T best = reduce_span(reducers::Extreme<T, kEnd>(), row, count, first);
  for (Index col = 0;; col += kLanes<T>) {
    const Vec<T> x =
        col + kLanes<T> <= count ? load(row + col) : load_first(row + col, count - col);
    const Index lane = hn::FindFirstTrue(Tag<T>(), hn::Or(x == Vec<T>(best), is_nan(x)));
    if (lane >= 0 || col + kLanes<T> >= count) return State{best, first + col + lane};
  }
}

template <class T>
HWY_INLINE ExpSum reduce_span(reducers::LogSumExp<T>, const T* row, Index count, Index first) {
  const T peak = reduce_span(reducers::Extreme<T, End::max>(), row, count, first);
  if (!(peak < kInfinity<T>)) return {kLargest<T>, peak};
  const T shift = std::max(peak, -kLargest<T>);
  const Total<T> total = sum_terms(row, count, -kInfinity<T>, [&](Vec<T> x) LUMAT_INLINE {
    return math::exp_of_nonpositive(x - Vec<T>(shift));
  });
  return {shift, total.value()};
}

// Rows longer than this are reduced piece by piece, which spreads even one row over the threads.
inline constexpr Index kLongRow = 8 * kTaskElements;

// Calls take(row, state) for each of a matrix's long rows, on the calling thread.
template <class Reducer, class T, class Take>
void reduce_long_rows(In<T> in, Take take) {
  const Index pieces = ceil_div(in.cols, kTaskElements);
  const Buffer<typename Reducer::State> states(scratch_pool(), in.rows * pieces);
  for_tasks(in.rows * pieces, [&](Index task) {
    const Index col = task % pieces * kTaskElements;
    const Index count = std::min(kTaskElements, in.cols - col);
    states.data()[task] = reduce_span(Reducer(), in.row(task / pieces) + col, count, col);
  });
  for (Index row = 0; row < in.rows; ++row) {
    const auto* first = states.data() + row * pieces;
    auto state = first[0];
    for (Index piece = 1; piece < pieces; ++piece) state = Reducer::merge(state, first[piece]);
    take(row, state);
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
