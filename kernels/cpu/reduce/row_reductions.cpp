// One value for each row.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/row_reductions.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/reduce/interleaved_rows-inl.h"
#include "kernels/cpu/reduce/results-inl.h"
#include "kernels/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kBufferedRows = 1024;

// Up to this width, a horizontal reduction for each row would cost more than transposing.
template <class Reducer, class T>
constexpr Index kWidestTransposed = kCanInterleave<Reducer, T> ? 4 : 12;

// Gives each row a lane.
template <class Reducer, class T>
HWY_NOINLINE void reduce_transposed(double* values, In<T> in) {
  constexpr Index kN = kLanes<T>;
  constexpr Index kTileRows = 64;
  alignas(64) T columns[kWidestTransposed<Reducer, T>][kTileRows];
  for (Index first = 0; first < in.rows; first += kTileRows) {
    const Index rows = std::min(kTileRows, in.rows - first);
    if (rows < kTileRows) std::fill_n(columns[0], in.cols * kTileRows, T{0});
    transpose_tile<T>(columns[0], kTileRows, in.some_rows(first, rows));
    for (Index row = 0; row < rows; row += kN) {
      Lanes<Reducer> lanes(load(columns[0] + row));
      for (Index col = 0; col < in.cols; ++col) {
        const Vec<T> x[] = {load(columns[col] + row)};
        lanes.add(x, col);
      }
      for (Index lane = 0; lane < kN; ++lane) {
        values[first + row + lane] = Reducer::value(lanes.state(lane, 0, in.cols));
      }
    }
  }
}

template <class Reducer, class T>
HWY_INLINE void reduce_batch(double* values, In<T> in) {
  if constexpr (!std::is_same_v<Reducer, reducers::LogSumExp<T>>) {
    if (in.cols <= kWidestTransposed<Reducer, T>) return reduce_transposed<Reducer>(values, in);
  }
  typename Reducer::State states[kBufferedRows];
  reduce_each_row<Reducer>(states, in);
  for (Index i = 0; i < in.rows; ++i) values[i] = Reducer::value(states[i]);
}

template <class Reducer, class T>
void reduce_rows_with(const Results& results, const In<T>& in) {
  if (in.cols > kLongRow) {
    return reduce_long_rows<Reducer>(in, [&](Index row, typename Reducer::State state) {
      double value = Reducer::value(state);
      write_results(results, row, &value, 1);
    });
  }
  constexpr Index kCostOfRow = 16;
  for_runs(in.rows, in.cols + kCostOfRow, [&](Index first, Index end) {
    double values[kBufferedRows];
    for (; first < end; first += kBufferedRows) {
      const Index count = std::min(kBufferedRows, end - first);
      reduce_batch<Reducer>(values, in.some_rows(first, count));
      write_results(results, first, values, count);
    }
  });
}

template <class T>
void reduce_rows(const Results& results, const In<T>& in, Reduction reduction) {
  reducers::visit_for_rows<T>(reduction,
                              [&]<class Reducer>() { reduce_rows_with<Reducer>(results, in); });
}

void install_row_reductions(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<reduce_rows<T>>(kernels.reduce_rows); });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_row_reductions)
#endif
