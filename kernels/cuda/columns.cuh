// Reductions along columns. Neighbouring threads take neighbouring columns, and a block takes a
// tile of columns in one slice of the rows. If there are several slices, a second kernel merges
// them in a fixed order.
#pragma once

#include "kernels/cuda/pack.cuh"

namespace lumat::cuda {

// Which rows are reduced: each of `count` sets is row(k) for k from start(set) up to start(set +
// 1).
struct AllRows {
  static constexpr Index count = 1;
  Index rows;

  __device__ Index start(Index set) const { return set * rows; }
  __device__ Index row(Index k) const { return k; }
};

struct ListedRows {
  Index count;
  const Index* order;
  const Index* starts;

  __device__ Index start(Index set) const { return starts[set] - 1; }
  __device__ Index row(Index k) const { return order[k] - 1; }
};

// Blocks are numbered by tile first, then by slice, then by set of rows.
struct ColumnSplit {
  unsigned tiles;
  unsigned slices;

  __device__ Index x() const { return Index{blockIdx.x % tiles} * blockDim.x + threadIdx.x; }
  __device__ Index slice() const { return blockIdx.x / tiles % slices; }
  __device__ Index set() const { return blockIdx.x / tiles / slices; }
};

// Merges the states of the threads that share an x into the one whose y is 0.
template <class Reducer, class State>
__device__ State merge_down(State state) {
  State* mine = shared_array<State>() + threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned left = blockDim.y; left > 1;) {
    const unsigned kept = (left + 1) / 2;
    if (threadIdx.y >= kept && threadIdx.y < left) *mine = state;
    __syncthreads();
    if (threadIdx.y + kept < left) state = Reducer::merge(state, mine[kept * blockDim.x]);
    left = kept;
  }
  return state;
}

// Takes in the rows k, k + blockDim.y, ... of kWidth columns, with all loads in flight together.
template <int kRows, class Reducer, class T, int kWidth, class Rows>
__device__ void add_rows(typename Reducer::State (&states)[kWidth], In<T> in, Rows rows, Index k,
                         Index col) {
  Pack<T, kWidth> packs[kRows];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    packs[i] = Pack<T, kWidth>::load(in.row(rows.row(k + i * blockDim.y)) + col);
  }
  LUMAT_UNROLL
  for (int j = 0; j < kWidth; ++j) {
    T column[kRows];
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) column[i] = packs[i].values[j];
    Reducer::add(states[j], column, k, blockDim.y);
  }
}

// Leaves each slice's states in `partials`, or the final ones in the sink if that is null.
template <class Reducer, class T, int kWidth, class Rows, class Sink>
__global__ void __launch_bounds__(kBlockThreads)
    reduce_slices_kernel(In<T> in, Rows rows, ColumnSplit split, typename Reducer::State* partials,
                         Sink sink) {
  constexpr int kBatch = kWidth == kFullWidth<T> ? 4 : 8;
  const Index col = split.x() * kWidth;
  const Index set = split.set();
  const Index start = rows.start(set);
  const Index count = rows.start(set + 1) - start;
  const Index end = start + count * (split.slice() + 1) / split.slices;

  typename Reducer::State states[kWidth];
  LUMAT_UNROLL
  for (auto& state : states) state = Reducer::identity();
  if (col < in.cols) {
    Index k = start + count * split.slice() / split.slices + threadIdx.y;
    for (; k + (kBatch - 1) * blockDim.y < end; k += kBatch * blockDim.y) {
      add_rows<kBatch, Reducer>(states, in, rows, k, col);
    }
    for (; k < end; k += blockDim.y) add_rows<1, Reducer>(states, in, rows, k, col);
  }

  LUMAT_UNROLL
  for (int j = 0; j < kWidth; ++j) {
    if (j > 0) __syncthreads();  // the last merge has been read
    const auto state = merge_down<Reducer>(states[j]);
    if (threadIdx.y != 0 || col >= in.cols) continue;
    if (partials != nullptr) {
      partials[(set * split.slices + split.slice()) * in.cols + col + j] = state;
    } else {
      sink.put(set, col + j, state);
    }
  }
}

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

// Four such states to a thread would take the registers of the threads that hide its waits.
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

template <class Reducer, int kWidth, class T, class Rows, class Sink>
void reduce_columns_by(In<T> in, Rows rows, Sink sink) {
  using State = typename Reducer::State;
  constexpr Index kTileBytes = 512;
  constexpr Index kLeastRowsPerThread = kIsBulky<State> ? 32 : 16;

  LaunchShape shape =
      tiles_of<State>(in.cols / kWidth, kTileBytes / sizeof(Pack<T, kWidth>), ceil_div(in.rows, 4));
  const Index tiles = shape.blocks;
  const Index most_slices = in.rows / rows.count / (shape.threads_y * kLeastRowsPerThread);
  const Index slices =
      std::max<Index>(1, std::min(most_slices, ceil_div(kEnoughBlocks, tiles * rows.count)));
  const Buffer<State> partials(scratch_pool(), slices > 1 ? rows.count * slices * in.cols : 0);
  shape.blocks *= slices * rows.count;
  launch(reduce_slices_kernel<Reducer, T, kWidth, Rows, Sink>, shape, in, rows,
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
  if (is_packed(in)) return reduce_columns_by<Reducer, kWidth>(in, rows, sink);
  reduce_columns_by<Reducer, 1>(in, rows, sink);
}

}  // namespace lumat::cuda
