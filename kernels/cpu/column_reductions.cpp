// One value for each column. Memory is still read along rows, into a strip of accumulators.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/column_reductions.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/lanes-inl.h"
#include "kernels/cpu/results-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kMaxStrip = 1024;  // columns whose accumulators stay in the first-level cache
constexpr int kBatchRows = 8;      // rows taken in for each visit to an accumulator
constexpr Index kMinSliceRows = 512;

// The accumulators of up to kMaxStrip neighbouring columns.
template <class Reducer, class T>
class Strip {
 public:
  // Reduces the rows row_at(0) to row_at(rows - 1), of which there is at least one.
  template <class RowAt>
  HWY_INLINE Strip(Index rows, Index cols, RowAt row_at) : rows_(rows), cols_(cols) {
    const T* first = row_at(0);
    for_each_vector([&](Index slot, auto at)
                        LUMAT_INLINE { new (&slots_[slot].lanes) Lanes<Reducer>(at(first)); });
    Index row = 0;
    for (; row + kBatchRows <= rows; row += kBatchRows) add_rows<kBatchRows>(row, row_at);
    for (; row < rows; ++row) add_rows<1>(row, row_at);
  }

  // Calls take(col, state) for each column.
  template <class Take>
  HWY_INLINE void for_each_state(Index first_row, Take take) const {
    Index col = 0;
    for (; col + kN <= cols_; col += kN) {
      const Lanes<Reducer>& lanes = slots_[col / kN].lanes;
      for (Index lane = 0; lane < kN; ++lane) take(col + lane, lanes.state(lane, first_row, rows_));
    }
    for (; col < cols_; ++col) take(col, slots_[col / kN].lanes.state(col % kN, first_row, rows_));
  }

 private:
  static constexpr Index kN = kLanes<T>;

  // Leaves the accumulators that a narrow strip does not use unconstructed.
  union Slot {
    HWY_INLINE Slot() {}
    Lanes<Reducer> lanes;
  };

  template <class Visit>
  HWY_INLINE void for_each_vector(Visit visit) {
    const Index whole = cols_ / kN;
    const Index leftover = cols_ % kN;
    for (Index slot = 0; slot < whole; ++slot) visit(slot, WholeAt{slot * kN});
    if (leftover == 0) return;
    visit(whole, [&](const T* row) LUMAT_INLINE { return load_first(row + whole * kN, leftover); });
  }

  template <int N, class RowAt>
  HWY_INLINE void add_rows(Index first, RowAt row_at) {
    const T* rows[N];
    for (int i = 0; i < N; ++i) rows[i] = row_at(first + i);
    for_each_vector([&](Index slot, auto at) LUMAT_INLINE {
      Vec<T> x[N];
      LUMAT_UNROLL
      for (int i = 0; i < N; ++i) x[i] = at(rows[i]);
      slots_[slot].lanes.add(x, first);
    });
  }

  Index rows_;
  Index cols_;
  Slot slots_[kMaxStrip / kN];
};

// Equal strips that end at cache lines; an even number, so that two threads get the same.
Index strip_width(Index cols) {
  if (cols <= kMaxStrip) return cols;
  return round_up(ceil_div(cols, round_up(ceil_div(cols, kMaxStrip), 2)), 16);
}

// Calls finish(first, count, each) for runs of columns, where each(take) calls take(i, state).
template <class Reducer, class T, class Finish>
void reduce_columns(In<T> in, Finish finish) {
  using State = typename Reducer::State;
  const Index width = strip_width(in.cols);
  const Index strips = ceil_div(in.cols, width);
  const Index longest_slice = std::max(kMinSliceRows, 2 * kTaskElements / width);
  const Index slice_rows =
      round_up(ceil_div(in.rows, ceil_div(in.rows, longest_slice)), kBatchRows);
  const Index slices = ceil_div(in.rows, slice_rows);
  const Buffer<State> partials(scratch_pool(), slices > 1 ? slices * in.cols : 0);

  for_runs(slices * strips, slice_rows * width, [&](Index first_task, Index end_task) {
    for (Index task = first_task; task < end_task; ++task) {
      const Index row = task / strips * slice_rows;
      const Index col = task % strips * width;
      const Index cols = std::min(width, in.cols - col);
      const T* corner = in.row(row) + col;
      const Strip<Reducer, T> strip(std::min(slice_rows, in.rows - row), cols,
                                    [corner, in](Index i) { return corner + i * in.stride; });
      if (slices == 1) {
        finish(col, cols, [&](auto take) { strip.for_each_state(0, take); });
      } else {
        State* states = partials.data() + task / strips * in.cols + col;
        strip.for_each_state(row, [&](Index i, State state) { states[i] = state; });
      }
    }
  });
  if (slices == 1) return;

  for_runs(strips, slices * width, [&](Index first_strip, Index end_strip) {
    for (Index col = first_strip * width; col < end_strip * width; col += width) {
      const Index cols = std::min(width, in.cols - col);
      State* merged = partials.data() + col;
      for (Index slice = 1; slice < slices; ++slice) {
        const State* next = merged + slice * in.cols;
        for (Index i = 0; i < cols; ++i) merged[i] = Reducer::merge(merged[i], next[i]);
      }
      finish(col, cols, [&](auto take) {
        for (Index i = 0; i < cols; ++i) take(i, merged[i]);
      });
    }
  });
}

template <class T>
void reduce_cols(Results results, In<T> in, Reduction reduction) {
  reducers::visit<T>(reduction, [&]<class Reducer>() {
    reduce_columns<Reducer>(in, [&](Index first, Index count, auto each) {
      double values[kMaxStrip];
      each([&](Index i, typename Reducer::State state) { values[i] = Reducer::value(state); });
      write_results(results, first, values, count);
    });
  });
}

template <class T>
void summarize(Summaries into, In<T> in) {
  reduce_columns<reducers::Summarize<T>>(in, [&](Index first, Index, auto each) {
    each([into, first](Index i, Summary<T> summary) { extend_summary(into, first + i, summary); });
  });
}

template <class Work>
void for_each_summary(Index cols, Work work) {
  constexpr Index kCostPerColumn = 16;
  for_runs(cols, kCostPerColumn, [=](Index first, Index end) {
#pragma omp simd
    for (Index col = first; col < end; ++col) work(col);
  });
}

void merge_summaries(Summaries into, Summaries from) {
  for_each_summary(into.table.cols,
                   [=](Index col) { extend_summary(into, col, load_summary(from, col)); });
}

template <class T>
void scaling(Out<T> out, Summaries from, NormalizeMode mode, double degrees) {
  // With the mode a constant, the loop vectorizes.
  const auto in_mode = [&]<NormalizeMode kMode>() {
    for_each_summary(out.cols, [=](Index col) {
      store_scaling(out, col, load_summary(from, col), kMode, degrees);
    });
  };
  switch (mode) {
    case NormalizeMode::mean: return in_mode.template operator()<NormalizeMode::mean>();
    case NormalizeMode::meanvar: return in_mode.template operator()<NormalizeMode::meanvar>();
    case NormalizeMode::minmax: return in_mode.template operator()<NormalizeMode::minmax>();
  }
}

template <class T>
void sum_groups(Out<T> out, In<T> in, const Index* order, const Index* starts) {
  const Index width = strip_width(in.cols);
  const Index strips = ceil_div(in.cols, width);
  for_runs(out.rows * strips, ceil_div(in.rows, out.rows) * width, [=](Index first, Index end) {
    for (Index task = first; task < end; ++task) {
      const Index group = task / strips;
      const Index col = task % strips * width;
      const Index cols = std::min(width, in.cols - col);
      const Index* members = order + starts[group] - 1;
      const Index count = starts[group + 1] - starts[group];
      T* sums = out.row(group) + col;
      if (count == 0) {
        std::fill_n(sums, cols, T{0});
        continue;
      }
      const Strip<reducers::Sum<T>, T> strip(count, cols,
                                             [=](Index i) { return in.row(members[i] - 1) + col; });
      strip.for_each_state(0,
                           [=](Index i, Total<T> sum) { sums[i] = static_cast<T>(sum.value()); });
    }
  });
}

void install_column_reductions(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<reduce_cols<T>>(kernels.reduce_cols);
    bind<summarize<T>>(kernels.summarize);
    bind<scaling<T>>(kernels.scaling);
    bind<sum_groups<T>>(kernels.sum_groups);
  });
  bind<merge_summaries>(table.of<double>().merge_summaries);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_column_reductions)
#endif
