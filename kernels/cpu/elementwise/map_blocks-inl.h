// Cuts an elementwise pass into blocks that suit the threads, the vectors and the caches.
#if defined(LUMAT_MAP_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_MAP_BLOCKS_INL_H
#undef LUMAT_MAP_BLOCKS_INL_H
#else
#define LUMAT_MAP_BLOCKS_INL_H
#endif

#include <utility>

#include "kernels/cpu/simd/horizontal-inl.h"
#include "kernels/cpu/simd/writing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Computes the block of a result that starts at that row and column.
template <class T>
using MapBlock = void(const Out<T>&, const MapArguments&, Index row, Index col, ResultStore);

inline bool is_repeated_row(const Operand& input) {
  return input.row_step == 0 && input.col_step == 1;
}

// A bias and a normalization apply the same rows to every row of a matrix. Taking four rows at a
// time shares those loads and keeps more in flight. Returns how many rows are done.
template <class F, class T>
HWY_INLINE Index map_rows_abreast(Out<T> out, In<T> in, auto... repeated) {
  constexpr Index kAbreast = 4;
  constexpr Index kN = kLanes<T>;
  const Index last_start = out.cols - kN;
  Index done = 0;
  while (last_start >= 0 && out.rows - done >= kAbreast) {
    // Rows that are a multiple of kN apart are aligned alike.
    const Index most = (out.rows - done) / kAbreast;
    const Index apart = most < kN ? most : most & -kN;
    for (Index i = done; i < done + apart; ++i) {
      const auto compute = [&](Index j) LUMAT_INLINE {
        return array_of<kAbreast>([&](Index k) LUMAT_INLINE {
          return F::of(load(&in.at(i + k * apart, j)), load(repeated + j)...);
        });
      };
      const auto put = [&](auto values, Index j) LUMAT_INLINE {
        LUMAT_UNROLL
        for (Index k = 0; k < kAbreast; ++k) store(values[k], &out.at(i + k * apart, j));
      };
      // Both ends are computed before the vectors that they overlap are written.
      auto first = compute(0);
      auto last = compute(last_start);
      const Index aligned = kN - reinterpret_cast<std::uintptr_t>(out.row(i)) / sizeof(T) % kN;
      for (Index j = aligned; j < last_start; j += kN) put(compute(j), j);
      put(first, 0);
      put(last, last_start);
    }
    done += kAbreast * apart;
  }
  return done;
}

template <class T>
HWY_NOINLINE void map_in_blocks(MapBlock<T>* block, const Out<T>& out,
                                const MapArguments& arguments) {
  const auto any_input = [&](auto is) {
    return std::any_of(arguments.inputs, std::end(arguments.inputs), is);
  };
  const bool streams = is_worth_streaming(out) &&
                       !any_input([&](const Operand& input) { return input.data == out.data; });
  // A broadcast row is read in strips, so that it stays in the second-level cache.
  constexpr Index kStrip = (32 << 10) / sizeof(T);
  for_blocks(out.rows, out.cols, [&](Index row, Index first, Index rows, Index all_cols) {
    const Index width = all_cols > 2 * kStrip && any_input(is_repeated_row) ? kStrip : all_cols;
    for (Index col = first; col < first + all_cols; col += width) {
      const Index cols = std::min(width, first + all_cols - col);
      if (!streams) {
        block({out.row(row) + col, rows, cols, out.stride}, arguments, row, col, {false});
        continue;
      }
      for (Index i = row; i < row + rows; ++i) {
        stream_row(out.row(i) + col, cols, [&](Index start, Index count, ResultStore put) {
          block({out.row(i) + col + start, 1, count, out.stride}, arguments, i, col + start, put);
        });
      }
    }
    if (streams) hwy::FlushStream();
  });
}

// Narrow gap-free rows are treated as fewer wide ones. Each broadcast row is repeated to that
// width.
template <class T>
HWY_NOINLINE void map_joined_rows(MapBlock<T>* block, Out<T> out, const MapArguments& arguments,
                                  Index joined) {
  const Index width = joined * out.cols;
  const Buffer<T> copies(scratch_pool(), MapArguments::kMaxInputs * width);
  MapArguments wide = arguments;
  T* copy = copies.data();
  for (Operand& input : wide.inputs) {
    input.row_step *= joined;
    if (!is_repeated_row(input)) continue;
    const T* row = static_cast<const T*>(std::exchange(input.data, copy));
    for (Index i = 0; i < joined; ++i) copy = std::copy_n(row, out.cols, copy);
  }
  const Index wide_rows = out.rows / joined;
  map_in_blocks<T>(block, {out.data, wide_rows, width, width}, wide);
  const Index done = wide_rows * joined;
  block(out.some_rows(done, out.rows - done), arguments, done, 0, {false});
}

template <class T>
void map_with(MapBlock<T>* block, const Out<T>& out, const MapArguments& arguments) {
  if (!out.gap_free()) return map_in_blocks(block, out, arguments);
  if (arguments.read_as_one_row(out.cols)) return map_in_blocks(block, out.as_one_row(), arguments);
  // Whole cache lines, and about 64 of them.
  const Index joined = kPerLine<T> * ceil_div(64, out.cols);
  const bool joins =
      out.cols < 32 * kPerLine<T> && out.rows >= 16 * joined &&
      std::all_of(arguments.inputs, std::end(arguments.inputs), [&](const Operand& input) {
        return is_repeated_row(input) || input.row_step == input.col_step * out.cols;
      });
  if (joins) return map_joined_rows(block, out, arguments, joined);
  map_in_blocks(block, out, arguments);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
