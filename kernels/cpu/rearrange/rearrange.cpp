// Kernels that move elements without changing them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/rearrange/rearrange.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/transpose-inl.h"
#include "kernels/cpu/simd/writing-inl.h"
#include "kernels/elements.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
void transpose(Out<T> out, In<T> in) {
  constexpr Index kTile = 64;
  const Index tiles_down = ceil_div(in.rows, kTile);
  const Index tile_size = std::min(kTile, in.rows) * std::min(kTile, in.cols);
  for_runs(tiles_down * ceil_div(in.cols, kTile), tile_size, [=](Index first, Index end) {
    for (Index tile = first; tile < end; ++tile) {
      const Index i = tile % tiles_down * kTile;
      const Index j = tile / tiles_down * kTile;
      transpose_tile<T>(
          out.row(j) + i, out.stride,
          {in.row(i) + j, std::min(kTile, in.rows - i), std::min(kTile, in.cols - j), in.stride});
    }
  });
}

template <class T>
HWY_INLINE void copy_row(T* to, const T* from, Index count) {
  fill_row(
      to, count, [&](auto at) LUMAT_INLINE { return at(from); }, ResultStore{false});
}

template <class T>
void take_rows(Out<T> out, In<T> in, const Index* rows) {
  constexpr Index kLookAhead = 8;
  for_blocks(out.rows, out.cols, [=](Index first, Index col, Index count, Index cols) {
    for (Index i = first; i < first + count; ++i) {
      if (i + kLookAhead < out.rows) __builtin_prefetch(in.row(rows[i + kLookAhead] - 1) + col);
      copy_row(out.row(i) + col, in.row(rows[i] - 1) + col, cols);
    }
  });
}

// The compiler builds each vector from single loads, or by a gather where that is faster.
template <class T>
void take_cols(Out<T> out, In<T> in, const Index* cols) {
  for_blocks(out.rows, out.cols, [=](Index first, Index col, Index rows, Index count) {
    for (Index i = first; i < first + rows; ++i) {
      T* HWY_RESTRICT to = out.row(i);
      const T* HWY_RESTRICT from = in.row(i);
      for (Index j = col; j < col + count; ++j) to[j] = from[cols[j] - 1];
    }
  });
}

// Each element is in a cache line of its own, so vectors would gain nothing.
template <class T>
void pick(Out<T> out, In<T> in, const Index* cols) {
  for_runs(out.rows, kLanes<T>, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) out.at(i, 0) = in.at(i, cols[i] - 1);
  });
}

template <class T>
void expand_frames(Out<T> out, In<T> in, Index context) {
  for_runs(out.rows, out.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      if (in.gap_free() && i >= context && i + context < in.rows) {
        copy_row(out.row(i), in.row(i - context), out.cols);
        continue;
      }
      for (Index piece = 0; piece <= 2 * context; ++piece) {
        const T* neighbour = in.row(neighbour_row(i, piece, context, in.rows));
        copy_row(out.row(i) + piece * in.cols, neighbour, in.cols);
      }
    }
  });
}

// Each row is a small matrix of `step` frames, transposed.
template <class T>
void rearrange_frames(Out<T> out, In<T> in, Index step) {
  const Index frame = in.cols / step;
  for_runs(out.rows, out.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      transpose_tile<T>(out.row(i), step, {in.row(i), step, frame, frame});
    }
  });
}

void install_rearrange(KernelTable& table) {
  table.for_reals_and_int([]<class T>(Kernels& kernels) {
    bind<transpose<T>>(kernels.transpose);
    bind<take_rows<T>>(kernels.take_rows);
    bind<take_cols<T>>(kernels.take_cols);
    bind<pick<T>>(kernels.pick);
    bind<expand_frames<T>>(kernels.expand_frames);
    bind<rearrange_frames<T>>(kernels.rearrange_frames);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_rearrange)
#endif
