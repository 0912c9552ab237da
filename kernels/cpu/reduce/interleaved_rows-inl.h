// Reductions of many rows. The cheap ones interleave four rows that lie far apart. That keeps more
// loads in flight, and narrow rows share the overhead of the loop.
#if defined(LUMAT_INTERLEAVED_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_INTERLEAVED_ROWS_INL_H
#undef LUMAT_INTERLEAVED_ROWS_INL_H
#else
#define LUMAT_INTERLEAVED_ROWS_INL_H
#endif

#include "kernels/cpu/reduce/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr std::size_t kInterleavedRows = 4;

// Each reduce_interleaved gives exactly the states that reduce_span would, or nothing if the rows
// must be reduced one by one.

template <class T>
HWY_INLINE auto reduce_interleaved(reducers::Sum<T>, Rows<T, kInterleavedRows> rows, Index count) {
  return std::optional(row_sums(rows, count));
}

template <class T, End kEnd>
HWY_INLINE auto reduce_interleaved(reducers::Extreme<T, kEnd>, Rows<T, kInterleavedRows> rows,
                                   Index count) {
  return extremes<kEnd>(rows, count);
}

template <class Reducer, class T>
inline constexpr bool kCanInterleave = requires {
  reduce_interleaved(Reducer(), Rows<T, kInterleavedRows>(), 0);
};

// Fills states[i] for each row i. The rows start at the position `first`, and each is `advance`
// positions further on than the last.
template <class Reducer, class T>
HWY_NOINLINE void reduce_each_row(typename Reducer::State* HWY_RESTRICT states, const In<T>& matrix,
                                  Index first = 0, Index advance = 0) {
  const In<T> in = matrix;  // in registers, which no store can change
  const auto one_by_one = [=](Index row, Index step, Index end) __attribute__((noinline)) {
    for (; row < end; row += step) {
      states[row] = reduce_span(Reducer(), in.row(row), in.cols, first + row * advance);
    }
  };
  Index done = 0;
  if constexpr (kCanInterleave<Reducer, T>) {
    const Index apart = in.rows / kInterleavedRows;
    done = apart * kInterleavedRows;
    for (Index row = 0; row < apart; ++row) {
      const auto rows =
          array_of<kInterleavedRows>([&](Index i) { return in.row(row + i * apart); });
      if (const auto found = reduce_interleaved(Reducer(), rows, in.cols)) {
        for (std::size_t i = 0; i < kInterleavedRows; ++i) states[row + i * apart] = (*found)[i];
      } else {
        one_by_one(row, apart, done);
      }
    }
  }
  one_by_one(done, 1, in.rows);
}

// Rows longer than this are reduced piece by piece, which spreads even one row over the threads.
inline constexpr Index kLongRow = 8 * kTaskElements;

// Calls take(row, state) for each of a matrix's long rows, on the calling thread.
template <class Reducer, class T, class Take>
void reduce_long_rows(In<T> in, Take take) {
  constexpr Index kPiece = kTaskElements;
  const Index pieces = ceil_div(in.cols, kPiece);
  const Buffer<typename Reducer::State> states(scratch_pool(), in.rows * pieces);
  for_stretches(in.rows, pieces, [&](Index row, Index first, Index end) {
    const auto reduce = [&](Index piece, Index count, Index length) {
      reduce_each_row<Reducer, T>(states.data() + row * pieces + piece,
                                  {in.row(row) + piece * kPiece, count, length, kPiece},
                                  piece * kPiece, kPiece);
    };
    const Index whole_end = std::min(end, in.cols / kPiece);
    reduce(first, whole_end - first, kPiece);
    reduce(whole_end, end - whole_end, in.cols % kPiece);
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
