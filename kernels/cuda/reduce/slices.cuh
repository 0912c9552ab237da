// The first kernel of a reduction along columns, in which a block takes a slice of the rows.
#pragma once

#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {

// Which rows are reduced, in `count` sets. A set is row(k) for start(set) <= k < start(set + 1).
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

// A source of elements is a matrix, or anything else that has `cols` and these two functions. They
// are separate so that a thread can have several loads in flight before it computes on the first.
template <int kWidth, class T>
__device__ Pack<T, kWidth> load_at(In<T> in, Index row, Index col) {
  return Pack<T, kWidth>::load(in.row(row) + col);
}

template <class T, int kWidth>
__device__ Pack<T, kWidth> elements_from(In<T>, Pack<T, kWidth> loaded) {
  return loaded;
}

// How many loads a thread keeps in flight. A source with many inputs has registers for fewer.
template <class T, int kWidth, class Loaded>
__device__ constexpr int loads_in_flight() {
  constexpr int kWanted = kWidth == kFullWidth<T> ? 4 : 8;
  constexpr int kFitting = static_cast<int>(ceil_div(256, sizeof(Loaded)));
  return kFitting < kWanted ? kFitting : kWanted;
}

// Takes in the rows k, k + blockDim.y, ... of kWidth columns, with all loads in flight together.
template <int kRows, class Reducer, class T, int kWidth, class Source, class Rows>
__device__ void add_rows(typename Reducer::State (&states)[kWidth], const Source& in, Rows rows,
                         Index k, Index col) {
  decltype(load_at<kWidth>(in, 0, 0)) loaded[kRows];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    loaded[i] = load_at<kWidth>(in, rows.row(k + i * blockDim.y), col);
  }
  Pack<T, kWidth> packs[kRows];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) packs[i] = elements_from(in, loaded[i]);
  LUMAT_UNROLL
  for (int j = 0; j < kWidth; ++j) {
    T column[kRows];
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) column[i] = packs[i].values[j];
    Reducer::add(states[j], column, [&](int i) { return k + i * blockDim.y; });
  }
}

// Leaves each slice's states in `partials`, or the final ones in the sink if that is null.
template <class Reducer, class T, int kWidth, class Source, class Rows, class Sink>
__global__ void __launch_bounds__(kBlockThreads)
    reduce_slices_kernel(Source in, Rows rows, ColumnSplit split, typename Reducer::State* partials,
                         Sink sink) {
  constexpr int kBatch = loads_in_flight<T, kWidth, decltype(load_at<kWidth>(in, 0, 0))>();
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
