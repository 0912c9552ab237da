// The reducers with one state in each lane of a vector.
//
// Lanes<R> is made from the first vector that it will see. add(x, position) takes in a short array
// of vectors, and state(lane, first, count) gives a lane's State after `count` elements of which
// the first had the position `first`.
#if defined(LUMAT_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_LANES_INL_H
#undef LUMAT_LANES_INL_H
#else
#define LUMAT_LANES_INL_H
#endif

#include "kernels/common/reduce/summary.h"
#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

using reducers::End;
using reducers::Term;

// A Total<T> in each lane.
template <class T>
struct Totals {
  Wide<T> sum;

  HWY_INLINE Totals() : sum(widen(Vec<T>(0))) {}
  HWY_INLINE void add(Wide<T> x) {
    for (int i = 0; i < Wide<T>::kParts; ++i) sum.parts[i] = sum.parts[i] + x.parts[i];
  }
  HWY_INLINE Total<T> operator[](Index lane) const { return {sum[lane]}; }
  HWY_INLINE Total<T> all() const { return {sum_of_lanes(sum)}; }
};

template <>
struct Totals<double> {
  Vec<double> sum;
  Vec<double> lost;

  HWY_INLINE Totals() : sum(0), lost(0) {}
  HWY_INLINE void add(Wide<double> wide) {
    const Vec<double> x = wide.parts[0];
    const Vec<double> next = sum + x;
    const Vec<double> kept = next - sum;
    lost = lost + ((sum - (next - kept)) + (x - kept));
    sum = next;
  }
  HWY_INLINE Total<double> operator[](Index lane) const { return {sum[lane], lost[lane]}; }
  HWY_INLINE Total<double> all() const { return {sum_of_lanes(sum), sum_of_lanes(lost)}; }
};

// Joins kCount items as a balanced tree, which keeps both rounding and latency low.
template <int kCount, int kFirst = 0, class Item, class Join>
HWY_INLINE auto join_pairwise(Item item, Join join) {
  if constexpr (kCount == 1) {
    return item(kFirst);
  } else {
    return join(join_pairwise<kCount / 2, kFirst>(item, join),
                join_pairwise<kCount - kCount / 2, kFirst + kCount / 2>(item, join));
  }
}

// Both take a Vec or one of Highway's own vectors, of any width.
struct Plus {
  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return a + b;
  }
};

template <class T, int N>
HWY_INLINE Vec<T> sum_pairwise(const Vec<T> (&x)[N]) {
  return join_pairwise<N>([&](int i) LUMAT_INLINE { return x[i]; }, Plus());
}

template <End kEnd>
struct BetterNumber {
  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return kEnd == End::max ? hn::Max(a, b) : hn::Min(a, b);
  }
  template <class T>
  HWY_INLINE Vec<T> operator()(Vec<T> a, Vec<T> b) const {
    return (*this)(a.raw, b.raw);
  }
};

// The lanes in which some vector has a NaN.
template <class T, int N>
HWY_INLINE Mask<T> any_nan(const Vec<T> (&x)[N]) {
  Mask<T> found = either_is_nan(x[0], x[N - 1]);
  LUMAT_UNROLL
  for (int i = 1; 2 * i < N; ++i) found = hn::Or(found, either_is_nan(x[i], x[N - 1 - i]));
  return found;
}

template <class Reducer>
struct Lanes;

template <class T, Term kTerm>
struct Lanes<reducers::Sum<T, kTerm>> {
  Totals<T> totals;

  HWY_INLINE explicit Lanes(Vec<T>) {}
  template <int N>
  HWY_INLINE void add(const Vec<T> (&x)[N], Index) {
    if constexpr (kTerm == Term::square) {
      Wide<T> squares;
      for (int part = 0; part < Wide<T>::kParts; ++part) {
        const auto square = [&](int i) LUMAT_INLINE {
          const Vec<double> wide = widen(x[i]).parts[part];
          return wide * wide;
        };
        squares.parts[part] = join_pairwise<N>(square, Plus());
      }
      totals.add(squares);
    } else {
      const auto term = [&](int i) LUMAT_INLINE { return kTerm == Term::plain ? x[i] : abs(x[i]); };
      totals.add(widen(join_pairwise<N>(term, Plus())));
    }
  }
  HWY_INLINE Total<T> state(Index lane, Index, Index) const { return totals[lane]; }
};

template <class T>
struct Lanes<reducers::SquaredDeviations<T>> {
  Wide<T> pivot;
  Wide<T> sum;
  Wide<T> squares;

  HWY_INLINE explicit Lanes(Vec<T> first)
      : pivot(widen(first)), sum(widen(Vec<T>(0))), squares(sum) {}
  template <int N>
  HWY_INLINE void add(const Vec<T> (&x)[N], Index) {
    add_wide<N>([&](int i) LUMAT_INLINE { return widen(x[i]); });
  }
  template <int N, class WideAt>
  HWY_INLINE void add_wide(WideAt wide_at) {
    LUMAT_UNROLL
    for (int part = 0; part < Wide<T>::kParts; ++part) {
      Vec<double> deviations[N];
      // Two short chains, since a long one idles the processor.
      constexpr int kChains = std::min(N, 2);
      Vec<double> chains[kChains];
      LUMAT_UNROLL
      for (int i = 0; i < N; ++i) {
        const Vec<double> x = wide_at(i).parts[part] - pivot.parts[part];
        deviations[i] = x;
        chains[i % kChains] = i < kChains ? x * x : mul_add(x, x, chains[i % kChains]);
      }
      sum.parts[part] = sum.parts[part] + sum_pairwise(deviations);
      squares.parts[part] = squares.parts[part] + sum_pairwise(chains);
    }
  }
  HWY_INLINE Moments state(Index lane, Index, Index count) const {
    return {static_cast<double>(count), pivot[lane], sum[lane], squares[lane]};
  }
};

template <class T, End kEnd>
struct Lanes<reducers::Extreme<T, kEnd>> {
  Vec<T> best;

  HWY_INLINE explicit Lanes(Vec<T> first) : best(first) {}
  template <int N>
  HWY_INLINE void add(const Vec<T> (&x)[N], Index) {
    const Mask<T> saw_nan = hn::Or(is_nan(best), any_nan(x));
    const BetterNumber<kEnd> better;
    const Vec<T> number = join_pairwise<N>([&](int i) LUMAT_INLINE { return x[i]; }, better);
    // A set mask is a NaN's bit pattern.
    best = hn::Or(better(best, number).raw, hn::VecFromMask(Tag<T>(), saw_nan));
  }
  HWY_INLINE T state(Index lane, Index, Index) const { return best[lane]; }
};

// Positions are kept as T, so one of these may see at most 2^24 vectors.
template <class T, End kEnd>
struct Lanes<reducers::ArgExtreme<T, kEnd>> {
  Vec<T> best;
  Vec<T> best_position;

  HWY_INLINE explicit Lanes(Vec<T> first) : best(first), best_position(0) {}
  template <int N>
  HWY_INLINE void add(const Vec<T> (&x)[N], Index position) {
    Lanes<reducers::Extreme<T, kEnd>> batch(x[0]);
    batch.add(x, position);
    const Mask<T> no_better = kEnd == End::max ? batch.best <= best : best <= batch.best;
    const Mask<T> stays = hn::Or(no_better, is_nan(best));
    if (N > 1 && hn::AllTrue(Tag<T>(), stays)) return;
    Vec<T> winner(N - 1);
    LUMAT_UNROLL
    for (int i = N - 2; i >= 0; --i) {
      winner = select(hn::Or(x[i] == batch.best, is_nan(x[i])), Vec<T>(i), winner);
    }
    best = select(stays, best, batch.best);
    best_position = select(stays, best_position, winner + Vec<T>(position));
  }
  HWY_INLINE auto state(Index lane, Index first, Index) const {
    using State = typename reducers::ArgExtreme<T, kEnd>::State;
    return State{best[lane], first + static_cast<Index>(best_position[lane])};
  }
};

// With a finite pivot, only a NaN in the data makes the squares NaN, so the extremes need not look.
template <class T>
struct Lanes<reducers::Summarize<T>> {
  Lanes<reducers::SquaredDeviations<T>> spread;
  Vec<T> min;
  Vec<T> max;

  HWY_INLINE explicit Lanes(Vec<T> first)
      : spread(select(abs(first) < Vec<T>(kInfinity<T>), first, Vec<T>(0))),
        min(first),
        max(first) {}
  // wide_at(i) is x[i] in double.
  template <int N, class WideAt>
  HWY_INLINE void add(const Vec<T> (&x)[N], WideAt wide_at) {
    const auto item = [&](int i) LUMAT_INLINE { return x[i]; };
    min = min_of_numbers(min, join_pairwise<N>(item, BetterNumber<End::min>()));
    max = max_of_numbers(max, join_pairwise<N>(item, BetterNumber<End::max>()));
    spread.template add_wide<N>(wide_at);
  }
  HWY_INLINE Summary<T> state(Index lane, Index first, Index count) const {
    const Moments moments = spread.state(lane, first, count);
    const bool saw_nan = std::isnan(moments.squares);
    return {moments, saw_nan ? kNaN<T> : min[lane], saw_nan ? kNaN<T> : max[lane]};
  }
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
