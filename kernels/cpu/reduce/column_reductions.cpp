// One value for each column. Memory is still read along rows, into a strip of accumulators.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/column_reductions.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/reduce/results-inl.h"
#include "kernels/cpu/reduce/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kMinStrip = 512;
constexpr Index kMinSliceRows = 512;
constexpr Index kJoinedWidth = 128;

// Cuts the columns into equal strips that end at cache lines. Each thread gets the same number of
// strips, unless that would make them too narrow.
template <class Reducer>
Index strip_width(Index cols, Index slices) {
  const Index fewest = ceil_div(cols, kMaxStrip<Reducer>);
  const Index even = slices >= thread_count() ? fewest : round_up(fewest, thread_count());
  const Index strips = std::max(fewest, std::min(even, cols / kMinStrip));
  return strips == 1 ? cols : round_up(ceil_div(cols, strips), 16);
}

// Cuts the rows into equal slices of whole batches: one slice, or an even number of them.
Index slice_length(Index rows, Index cols, Index joined) {
  const Index longest = std::max(kMinSliceRows * joined, 2 * kTaskElements / cols);
  if (rows <= longest) return rows;
  return round_up(ceil_div(rows, round_up(ceil_div(rows, longest), 2)), kBatchRows * joined);
}

// The state of each column of a part that starts at that row, with `joined` rows read as one.
template <class Reducer, class T>
void reduce_part(typename Reducer::State* states, In<T> part, Index first_row, Index joined) {
  const auto take_in = [&](In<T> rows, bool is_first) {
    const Strip<Reducer, T> strip(rows);
    if (is_first && rows.cols == part.cols) {
      return strip.for_each_state(first_row, [&](Index i, auto state) { states[i] = state; });
    }
    Index col = 0;
    strip.for_each_state(first_row, [&](Index i, auto state) {
      states[col] = is_first && i == col ? state : Reducer::merge(states[col], state);
      col = col + 1 == part.cols ? 0 : col + 1;
    });
  };
  const Index wide_rows = part.rows / joined;
  const Index done = wide_rows * joined;
  if (done > 0) take_in({part.data, wide_rows, joined * part.cols, joined * part.stride}, true);
  if (done < part.rows) take_in(part.some_rows(done, part.rows - done), done == 0);
}

// Each row has the states of one slice.
template <class Reducer, class Finish>
void merge_slices(Out<typename Reducer::State> states, Finish finish) {
  constexpr Index kWidth = 64;
  constexpr Index kStateBytes = sizeof(typename Reducer::State);
  const Index cost = states.rows * kWidth * kStateBytes / element_size(DType::float32);
  for_runs(ceil_div(states.cols, kWidth), cost, [&](Index first, Index end) {
    for (Index col = first * kWidth; col < end * kWidth; col += kWidth) {
      const Index cols = std::min(kWidth, states.cols - col);
      auto* merged = states.data + col;
      for (Index slice = 1; slice < states.rows; ++slice) {
        const auto* next = states.row(slice) + col;
        for (Index i = 0; i < cols; ++i) merged[i] = Reducer::merge(merged[i], next[i]);
      }
      finish(col, cols, [&](auto take) {
        for (Index i = 0; i < cols; ++i) take(i, merged[i]);
      });
    }
  });
}

// Calls finish(first, count, each) for runs of columns, where each(take) calls take(i, state).
template <class Reducer, class T, class Finish>
void reduce_columns(const In<T>& in, Finish finish) {
  using State = typename Reducer::State;
  // Narrow rows are joined end to end, to fill the vectors.
  const bool joins = !kFindsPosition<Reducer> && in.cols <= kJoinedWidth / 2 && in.gap_free() &&
                     in.size() >= 16 * kJoinedWidth;
  const auto finish_strip = [&](const In<T>& part, Index col) __attribute__((noinline)) {
    const Strip<Reducer, T> strip(part);
    finish(col, part.cols, [&](auto take) { strip.for_each_state(0, take); });
  };
  if (!joins && in.rows <= kMinSliceRows && in.cols <= kMinStrip) return finish_strip(in, 0);

  const Index joined = joins ? kJoinedWidth / in.cols : 1;
  const Index slice_rows = slice_length(in.rows, in.cols, joined);
  const Index slices = ceil_div(in.rows, slice_rows);
  const Index width = strip_width<Reducer>(in.cols, slices);
  const Index strips = ceil_div(in.cols, width);
  const Buffer<State> partials(scratch_pool(), slices > 1 || joins ? slices * in.cols : 0);

  for_runs(slices * strips, slice_rows * width, [&](Index first_task, Index end_task) {
    for (Index task = first_task; task < end_task; ++task) {
      const Index row = task / strips * slice_rows;
      const Index col = task % strips * width;
      const In<T> part{in.row(row) + col, std::min(slice_rows, in.rows - row),
                       std::min(width, in.cols - col), in.stride};
      if (partials.data() != nullptr) {
        reduce_part<Reducer>(partials.data() + task / strips * in.cols + col, part, row, joined);
      } else {
        finish_strip(part, col);
      }
    }
  });
  if (partials.data() == nullptr) return;

  merge_slices<Reducer>({partials.data(), slices, in.cols, in.cols}, finish);
}

template <class T>
void reduce_cols(const Results& results, const In<T>& in, Reduction reduction) {
  const auto reduce = [&]<class Reducer>() {
    reduce_columns<Reducer>(in, [&](Index first, Index count, auto each) {
      double values[kMaxStrip<Reducer>];
      each([&](Index i, typename Reducer::State state) { values[i] = Reducer::value(state); });
      write_results(results, first, values, count);
    });
  };
  if constexpr (std::is_same_v<T, double>) {
    // Which tells the columns whose squares have left the range.
    if (reduction == Reduction::sum_of_magnitudes)
      return reduce.template operator()<reducers::Sum<T, Term::magnitude>>();
  }
  reducers::visit<T>(reduction, reduce);
}

template <class T>
void summarize(const Summaries& into, const In<T>& in) {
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

// Sums the rows of `in` that `members` lists, from 1.
template <class T>
HWY_INLINE void sum_group(T* sums, const In<T>& in, const Index* members, Index count) {
  const auto row_at = [=](Index i) { return in.row(members[i] - 1); };
  if (count == 0) {
    std::fill_n(sums, in.cols, T{0});
  } else if (count <= kBatchRows) {
    // So few need no precise accumulators, which would take longer than the rows.
    fill_row(sums, in.cols, [&](auto at) LUMAT_INLINE {
      Vec<T> sum(0);
      for (Index i = 0; i < count; ++i) sum = sum + at(row_at(i));
      return sum;
    });
  } else {
    const Strip<reducers::Sum<T>, T> strip(count, in.cols, row_at);
    strip.for_each_state(0, [=](Index i, Total<T> sum) { sums[i] = static_cast<T>(sum.value()); });
  }
}

// The threads get equal numbers of rows to read or write, since a few groups may have most of them.
template <class T>
void sum_groups(Out<T> out, In<T> in, const Index* order, const Index* starts) {
  const auto first_group_after = [=](Index rows) {
    const auto is_before = [=](const Index& start) { return start + (&start - starts) <= rows; };
    return std::partition_point(starts, starts + out.rows, is_before) - starts;
  };
  const Index width = strip_width<reducers::Sum<T>>(in.cols, out.rows);
  const Index rows = in.rows + out.rows;
  for_runs(ceil_div(in.cols, width) * rows, width, [=](Index first, Index end) {
    for (Index strip = first / rows; strip * rows < end; ++strip) {
      const Index col = strip * width;
      const In<T> part{in.data + col, in.rows, std::min(width, in.cols - col), in.stride};
      const Index end_group = first_group_after(end - strip * rows);
      for (Index group = first_group_after(first - strip * rows); group < end_group; ++group) {
        sum_group(out.row(group) + col, part, order + starts[group] - 1,
                  starts[group + 1] - starts[group]);
      }
    }
  });
}

// Each slice of the rows has totals of its own for all groups, so threads need no atomic additions.
template <class T>
void sum_narrow_groups(Out<T> out, In<T> in, const Index* group_of_row) {
  const Index slice_rows = std::max<Index>(16384, 8 * out.rows);
  const Index slices = ceil_div(in.rows, slice_rows);
  const Buffer<Total<T>> room(scratch_pool(), slices * out.size());
  const Out<Total<T>> totals{room.data(), slices, out.size(), out.size()};
  for_tasks(slices, [=](Index slice) {
    std::fill_n(totals.row(slice), totals.cols, Total<T>{});
    const Index end = std::min((slice + 1) * slice_rows, in.rows);
    for (Index j = 0; j < in.cols; ++j) {
      for (Index i = slice * slice_rows; i < end; ++i)
        totals.at(slice, (group_of_row[i] - 1) * in.cols + j).add(in.at(i, j));
    }
  });
  merge_slices<reducers::Sum<T>>(totals, [=](Index first, Index, auto each) {
    each([=](Index i, Total<T> sum) {
      out.at((first + i) / out.cols, (first + i) % out.cols) = static_cast<T>(sum.value());
    });
  });
}

void install_column_reductions(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<reduce_cols<T>>(kernels.reduce_cols);
    bind<summarize<T>>(kernels.summarize);
    bind<scaling<T>>(kernels.scaling);
    bind<sum_groups<T>>(kernels.sum_groups);
    bind<sum_narrow_groups<T>>(kernels.sum_narrow_groups);
  });
  bind<merge_summaries>(table.of<double>().merge_summaries);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_column_reductions)
#endif
