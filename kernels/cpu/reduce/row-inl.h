// Reductions of a stretch of one row, or of several rows side by side.
#if defined(LUMAT_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ROW_INL_H
#undef LUMAT_ROW_INL_H
#else
#define LUMAT_ROW_INL_H
#endif

#include <optional>

#include "kernels/cpu/simd/horizontal-inl.h"
#include "kernels/cpu/simd/lanes-inl.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The work of an exponential, in elements of cheap work.
inline constexpr Index kExpCost = 4;

template <class T, std::size_t kRows>
using Rows = std::array<const T*, kRows>;

// Calls take(i, x) on the whole vectors of each row i, in arrays of four and then of one.
template <class T, std::size_t kRows, class Take>
HWY_INLINE void scan_whole_vectors(Rows<T, kRows> rows, Index count, Take take) {
  constexpr Index kN = kLanes<T>;
  Index col = 0;
  for (; col < (count & -(4 * kN)); col += 4 * kN) {
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kRows; ++i) {
      const T* at = rows[i] + col;
      const Vec<T> x[] = {load(at), load(at + kN), load(at + 2 * kN), load(at + 3 * kN)};
      take(i, x);
    }
  }
  for (; col < (count & -kN); col += kN) {
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kRows; ++i) {
      const Vec<T> x[] = {load(rows[i] + col)};
      take(i, x);
    }
  }
}

// The same for one row, with a last call on the leftover elements, padded with `filler`.
template <class T, class Take>
HWY_INLINE void scan_row(const T* row, Index count, Vec<T> filler, Take take) {
  scan_whole_vectors(Rows<T, 1>{row}, count,
                     [&](std::size_t, const auto& x) LUMAT_INLINE { take(x); });
  if (count % kLanes<T> == 0) return;
  const Vec<T> x[] = {load_leftover(row, count, filler)};
  take(x);
}

// A block is short enough that summing it in the dtype keeps the promised accuracy.
template <class T>
inline constexpr Index kSumBlock = 32 * kLanes<T>;

// For each row, the sum of block(first, count), which returns a vector of partial sums for each.
template <class T, std::size_t kRows, class Block>
HWY_INLINE std::array<Total<T>, kRows> sums_in_blocks(Index count, Block block) {
  if (count <= kSumBlock<T>) {
    const auto sums = join_lanes(block(0, count), Plus());
    return array_of<kRows>([&](std::size_t i) LUMAT_INLINE { return Total<T>{sums[i]}; });
  }
  Totals<T> totals[kRows];
  const auto add = [&](const auto& sums) LUMAT_INLINE {
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kRows; ++i) totals[i].add(widen(sums[i]));
  };
  Index first = 0;
  for (; first + kSumBlock<T> <= count; first += kSumBlock<T>) add(block(first, kSumBlock<T>));
  if (first < count) add(block(first, count - first));
  return array_of<kRows>([&](std::size_t i) LUMAT_INLINE { return totals[i].all(); });
}

template <class T, class Block>
HWY_INLINE Total<T> sum_in_blocks(Index count, Block block) {
  return sums_in_blocks<T, 1>(count, [&](Index first, Index length) LUMAT_INLINE {
    return std::array{block(first, length)};
  })[0];
}

// The sum of term(x) over each row, where term(filler) is 0.
template <class T, std::size_t kRows, class Map>
HWY_INLINE auto sum_terms(Rows<T, kRows> rows, Index count, T filler, Map term) {
  return sums_in_blocks<T, kRows>(count, [&](Index first, Index length) LUMAT_INLINE {
    const auto starts = array_of<kRows>([&](std::size_t i) { return rows[i] + first; });
    auto sums = array_of<kRows>([&](std::size_t i) LUMAT_INLINE {
      return length % kLanes<T> == 0 ? Vec<T>(0)
                                     : term(load_leftover(starts[i], length, Vec<T>(filler)));
    });
    scan_whole_vectors(starts, length, [&]<int N>(std::size_t i, const Vec<T>(&x)[N]) LUMAT_INLINE {
      sums[i] = sums[i] + join_pairwise<N>([&](int k) LUMAT_INLINE { return term(x[k]); }, Plus());
    });
    return sums;
  });
}

template <class T, std::size_t kRows>
HWY_INLINE auto row_sums(Rows<T, kRows> rows, Index count) {
  return sum_terms(rows, count, T{0}, [](Vec<T> x) LUMAT_INLINE { return x; });
}

template <class T>
HWY_INLINE Total<T> row_sum(const T* row, Index count) {
  return row_sums(Rows<T, 1>{row}, count)[0];
}

// Each row's extreme, or any value for a row with a NaN. watch(x) sees all vectors.
template <End kEnd, class T, std::size_t kRows, class Watch>
HWY_INLINE auto extreme_numbers(Rows<T, kRows> rows, Index count, Watch watch) {
  const BetterNumber<kEnd> better;
  // Seeing an element twice does no harm, so the last vector may overlap the one before it.
  auto best = array_of<kRows>([&](std::size_t i) LUMAT_INLINE {
    const Vec<T> x[] = {count < kLanes<T> ? load_leftover(rows[i], count, Vec<T>(rows[i][0]))
                                          : load(rows[i] + count - kLanes<T>)};
    watch(x);
    return x[0];
  });
  scan_whole_vectors(rows, count - 1, [&]<int N>(std::size_t i, const Vec<T>(&x)[N]) LUMAT_INLINE {
    best[i] = better(best[i], join_pairwise<N>([&](int k) LUMAT_INLINE { return x[k]; }, better));
    watch(x);
  });
  return join_lanes(best, better);
}

template <class T, std::size_t kRows>
HWY_INLINE auto row_peaks(Rows<T, kRows> rows, Index count) {
  return extreme_numbers<End::max>(rows, count, [](const auto&) {});
}

// Each reduce_span gives its reducer's State for `count` elements from the position `first` on.

template <class T, Term kTerm>
HWY_INLINE Total<T> reduce_span(reducers::Sum<T, kTerm>, const T* row, Index count, Index) {
  if constexpr (kTerm == Term::square) {
    Lanes<reducers::Sum<T, kTerm>> lanes(Vec<T>(0));
    scan_row(row, count, Vec<T>(0), [&](const auto& x) LUMAT_INLINE { lanes.add(x, 0); });
    return lanes.totals.all();
  } else if constexpr (kTerm == Term::magnitude) {
    return sum_terms(Rows<T, 1>{row}, count, T{0}, [](Vec<T> x) LUMAT_INLINE { return abs(x); })[0];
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

// Nothing if any of the rows has a NaN.
template <End kEnd, class T, std::size_t kRows>
HWY_INLINE std::optional<std::array<T, kRows>> extremes(Rows<T, kRows> rows, Index count) {
  Mask<T> saw_nan = hn::FirstN(Tag<T>(), 0);
  const auto best = extreme_numbers<kEnd>(
      rows, count, [&](const auto& x) LUMAT_INLINE { saw_nan = hn::Or(saw_nan, any_nan(x)); });
  if (HWY_UNLIKELY(!hn::AllFalse(Tag<T>(), saw_nan))) return std::nullopt;
  return best;
}

template <class T, End kEnd>
HWY_INLINE T reduce_span(reducers::Extreme<T, kEnd>, const T* row, Index count, Index) {
  return extremes<kEnd>(Rows<T, 1>{row}, count).value_or(std::array{kNaN<T>})[0];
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
  const Total<T> total = sum_terms(
      Rows<T, 1>{row}, count, -kInfinity<T>,
      [&](Vec<T> x) LUMAT_INLINE { return math::exp_of_nonpositive(x - Vec<T>(shift)); })[0];
  return {shift, total.value()};
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
