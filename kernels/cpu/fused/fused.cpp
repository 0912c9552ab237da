// Kernels written in Lua: their elements, and the sums of these along rows and columns.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/fused/fused.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/fused/interpreter-inl.h"
#include "kernels/cpu/reduce/results-inl.h"
#include "kernels/cpu/reduce/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Calls work(interpreter, first, end) on runs of tasks, with an interpreter for each thread.
template <class T, class Work>
void interpret(const Fused& fused, Index tasks, Work work) {
  const double cost = static_cast<double>(fused.rows * fused.cols) * fused.program->steps.size();
  const Index threads = cost < 4 * kTaskElements ? 1 : std::min<Index>(thread_count(), tasks);
  const Index bytes = Interpreter<T>::bytes_needed(*fused.program);
  const Buffer<std::byte> memory(scratch_pool(), threads * bytes);
  for_tasks(threads, [&](Index thread) {
    Interpreter<T> interpreter(fused, memory.data() + thread * bytes);
    work(interpreter, tasks * thread / threads, tasks * (thread + 1) / threads);
  });
}

template <class T>
void scatter(Out<T> to, const T* from) {
  if (to.gap_free()) to = to.as_one_row();
  for (Index i = 0; i < to.rows; ++i, from += to.cols) {
    fill_row(to.row(i), to.cols, [&](auto at) LUMAT_INLINE { return at(from); });
  }
}

template <class T>
void fused_map(Out<T> out, const Fused& fused) {
  const Tiling<T> tiling(fused);
  const auto fill_tiles = [&](Interpreter<T>& interpreter, Index first, Index end) {
    for (Index task = first; task < end; ++task) {
      const Tile tile = tiling.at(task / tiling.across, task % tiling.across);
      T* corner = out.row(tile.row) + tile.col;
      if (is_whole_vectors<T>(tile, out.stride)) {
        interpreter.evaluate(tile, corner);
      } else {
        scatter<T>({corner, tile.rows, tile.cols, out.stride}, interpreter.evaluate(tile));
      }
    }
  };
  interpret<T>(fused, tiling.down * tiling.across, fill_tiles);
}

// The tiles that go into one partial sum, if a row or a column has more.
constexpr Index kTilesPerPart = 64;

template <class T>
void write_total(Results results, Index position, Total<T> total) {
  double value = total.value();
  write_results(results, position, &value, 1);
}

template <class T>
void sum_short_rows(Results results, const Fused& fused, const Tiling<T>& tiling) {
  interpret<T>(fused, tiling.down, [&](Interpreter<T>& interpreter, Index first, Index end) {
    double sums[kTileElements<T>];
    for (Index i = first; i < end; ++i) {
      const Tile tile = tiling.at(i, 0);
      const T* row = interpreter.evaluate(tile);
      for (Index k = 0; k < tile.rows; ++k, row += tile.cols) {
        sums[k] = row_sum(row, tile.cols).value();
      }
      write_results(results, tile.row, sums, tile.rows);
    }
  });
}

template <class T>
void fused_row_sums(Results results, const Fused& fused) {
  const Tiling<T> tiling(fused);
  if (tiling.across == 1) return sum_short_rows(results, fused, tiling);
  const Index parts = ceil_div(tiling.across, kTilesPerPart);
  const Buffer<Total<T>> partials(scratch_pool(), parts > 1 ? fused.rows * parts : 0);
  interpret<T>(fused, fused.rows * parts, [&](Interpreter<T>& interpreter, Index first, Index end) {
    for (Index task = first; task < end; ++task) {
      const Index start = task % parts * kTilesPerPart;
      Total<T> total{};
      for (Index j = start; j < std::min(start + kTilesPerPart, tiling.across); ++j) {
        const Tile tile = tiling.at(task / parts, j);
        total.add(row_sum(interpreter.evaluate(tile), tile.cols));
      }
      parts > 1 ? void(partials.data()[task] = total) : write_total(results, task, total);
    }
  });
  for (Index row = 0; parts > 1 && row < fused.rows; ++row) {
    Total<T> total{};
    for (Index part = 0; part < parts; ++part) total.add(partials.data()[row * parts + part]);
    write_total(results, row, total);
  }
}

// The column totals of the tiles (first, j) up to (end, j). Each place in a tile has an accumulator
// of its own, so narrow rows fill the vectors too.
template <class T>
void sum_tiles_down(Total<T>* totals, Interpreter<T>& interpreter, const Tiling<T>& tiling,
                    Index first, Index end, Index j) {
  Totals<T> places[kTileElements<T> / kLanes<T>];
  for (Index i = first; i < end; ++i) {
    const Tile tile = tiling.at(i, j);
    T* elements = interpreter.evaluate(tile);
    store(Vec<T>(0), elements + tile.size());
    for (Index k = 0; k * kLanes<T> < tile.size(); ++k) {
      places[k].add(widen(load(elements + k * kLanes<T>)));
    }
  }
  const Tile tile = tiling.at(first, j);
  std::fill_n(totals, tile.cols, Total<T>{});
  for (Index place = 0; place < tile.size();) {
    for (Index col = 0; col < tile.cols; ++col, ++place) {
      totals[col].add(places[place / kLanes<T>][place % kLanes<T>]);
    }
  }
}

template <class T>
void write_totals(Results results, Index first, const Total<T>* totals, Index count) {
  double sums[kTileElements<T>];
  for (Index k = 0; k < count; ++k) sums[k] = totals[k].value();
  write_results(results, first, sums, count);
}

template <class T>
void fused_col_sums(Results results, const Fused& fused) {
  constexpr Index kEnoughTasks = 128;
  const Tiling<T> tiling(fused);
  const Index parts =
      std::min(ceil_div(tiling.down, kTilesPerPart), ceil_div(kEnoughTasks, tiling.across));
  const Buffer<Total<T>> partials(scratch_pool(), parts > 1 ? parts * fused.cols : 0);
  const auto sum_parts = [&](Interpreter<T>& interpreter, Index first, Index end) {
    Total<T> final_totals[kTileElements<T>];
    for (Index task = first; task < end; ++task) {
      const Index part = task / tiling.across;
      const Tile top = tiling.at(0, task % tiling.across);
      Total<T>* totals = parts > 1 ? partials.data() + part * fused.cols + top.col : final_totals;
      sum_tiles_down(totals, interpreter, tiling, tiling.down * part / parts,
                     tiling.down * (part + 1) / parts, task % tiling.across);
      if (parts == 1) write_totals(results, top.col, totals, top.cols);
    }
  };
  interpret<T>(fused, parts * tiling.across, sum_parts);
  for (Index j = 0; parts > 1 && j < tiling.across; ++j) {
    const Tile top = tiling.at(0, j);
    Total<T>* totals = partials.data() + top.col;
    for (Index part = 1; part < parts; ++part) {
      for (Index k = 0; k < top.cols; ++k) totals[k].add(totals[part * fused.cols + k]);
    }
    write_totals(results, top.col, totals, top.cols);
  }
}

void install_fused(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<fused_map<T>>(kernels.fused_map);
    bind<fused_row_sums<T>>(kernels.fused_row_sums);
    bind<fused_col_sums<T>>(kernels.fused_col_sums);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_fused)
#endif
