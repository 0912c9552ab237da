// The first kernel of a reduction along columns, in which a block takes a slice of the rows.
#pragma once

#include "kernels/cuda/helpers/pack.cuh"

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

// A source of elements is a matrix, or anything else that has `cols` and this function.
template <int kWidth, class T>
__device__ Pack<T, kWidth> pack_at(In<T> in, Index row, Index col) {
  return Pack<T, kWidth>::load(in.row(row) + col);
}

// Takes in the rows k, k + blockDim.y, ... of kWidth columns, with all loads in flight together.
template <int kRows, class Reducer, class T, int kWidth, class Source, class Rows>
__device__ void add_rows(typename Reducer::State (&states)[kWidth], const Source& in, Rows rows,
                         Index k, Index col) {
  Pack<T, kWidth> packs[kRows];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    packs[i] = pack_at<kWidth>(in, rows.row(k + i * blockDim.y), col);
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
template <class Reducer, class T, int kWidth, class Source, class Rows, class Sink>
__global__ void __launch_bounds__(kBlockThreads)
    reduce_slices_kernel(Source in, Rows rows, ColumnSplit split, typename Reducer::State* partials,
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
      add_rows<kBatch, Reducer, T>(states, in, rows, k, col);
    }
    for (; k < end; k += blockDim.y) add_rows<1, Reducer, T>(states, in, rows, k, col);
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

}  // namespace lumat::cuda
