// Reductions along columns. Neighbouring threads take neighbouring columns, and a block takes a
// tile of columns in one slice of the rows. If there are several slices, a second kernel merges
// them in a fixed order.
#pragma once

#include "kernels/cuda/reduce/slices.cuh"
#include "kernels/cuda/runtime/launch.cuh"

namespace lumat::cuda {

// `partials` has a row for each slice of each set.
template <class Reducer, class Sink>
__global__ void __launch_bounds__(kBlockThreads)
    merge_slices_kernel(In<typename Reducer::State> partials, Index slices, ColumnSplit split,
                        Sink sink) {
  const Index col = split.x();
  auto state = Reducer::identity();
  if (col < partials.cols) {
    for (Index slice = threadIdx.y; slice < slices; slice += blockDim.y) {
      state = Reducer::merge(state, partials.at(split.set() * slices + slice, col));
    }
  }
  state = merge_down<Reducer>(state);
  if (threadIdx.y == 0 && col < partials.cols) sink.put(split.set(), col, state);
}

// Four such states in a thread would take so many registers that too few threads fit to hide the
// latency of loads.
template <class State>
inline constexpr bool kIsBulky = sizeof(State) >= 32;

// Equal tiles of at most `widest` items, and as many threads down as fit and have work.
template <class State>
LaunchShape tiles_of(Index items, Index widest, Index depth) {
  const Index tiles = ceil_div(items, widest);
  const Index across = ceil_div(items, tiles);
  const Index down = std::min(kBlockThreads / across, depth);
  return {tiles, static_cast<int>(across), static_cast<int>(down),
          across * down * static_cast<Index>(sizeof(State))};
}

// `kernel` is a reduce_slices_kernel for this source and this width of packs.
template <class Reducer, class T, class Kernel, class Source, class Rows, class Sink>
void reduce_columns_with(Kernel kernel, int width, const Source& in, Rows rows, Sink sink) {
  using State = typename Reducer::State;
  constexpr Index kTileBytes = 512;
  constexpr Index kLeastRowsPerThread = kIsBulky<State> ? 32 : 16;

  LaunchShape shape =
      tiles_of<State>(in.cols / width, kTileBytes / (width * sizeof(T)), ceil_div(in.rows, 4));
  const Index tiles = shape.blocks;
  const Index most_slices = in.rows / rows.count / (shape.threads_y * kLeastRowsPerThread);
  const Index slices =
      std::max<Index>(1, std::min(most_slices, ceil_div(kEnoughBlocks, tiles * rows.count)));
  const Buffer<State> partials(scratch_pool(), slices > 1 ? rows.count * slices * in.cols : 0);
  shape.blocks *= slices * rows.count;
  launch(kernel, shape, in, rows,
         ColumnSplit{static_cast<unsigned>(tiles), static_cast<unsigned>(slices)}, partials.data(),
         sink);
  if (slices == 1) return;

  // Few columns come with many slices, so each gets a block of its own.
  shape = tiles_of<State>(in.cols, std::clamp<Index>(in.cols / 128, 1, 8), slices);
  const ColumnSplit split{static_cast<unsigned>(shape.blocks), 1};
  shape.blocks *= rows.count;
  launch(merge_slices_kernel<Reducer, Sink>, shape,
         In<State>{partials.data(), rows.count * slices, in.cols, in.cols}, slices, split, sink);
}

template <class Reducer, class T, class Rows, class Sink>
void reduce_columns(In<T> in, Rows rows, Sink sink) {
  constexpr int kWidth = kIsBulky<typename Reducer::State> ? 2 : kFullWidth<T>;
  const auto by_packs = reduce_slices_kernel<Reducer, T, kWidth, In<T>, Rows, Sink>;
  const auto by_elements = reduce_slices_kernel<Reducer, T, 1, In<T>, Rows, Sink>;
  const bool packed = is_packed(in);
  reduce_columns_with<Reducer, T>(packed ? by_packs : by_elements, packed ? kWidth : 1, in, rows,
                                  sink);
}

}  // namespace lumat::cuda
