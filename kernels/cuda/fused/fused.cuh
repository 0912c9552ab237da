// What the code generated from a Program includes. That code is a type F, with the type T of its
// elements, load<kWidth>(inputs, row, col), and compute(loaded), which gives a pack of results.
// Loads come first because the compiler does not move one across the branches of a division.
#pragma once

#include "kernels/cuda/elementwise/formulas.cuh"
#include "kernels/cuda/fused/fused_inputs.cuh"
#include "kernels/cuda/reduce/segments.cuh"
#include "kernels/cuda/reduce/sinks.cuh"
#include "kernels/cuda/reduce/slices.cuh"
#include "kernels/cuda/simd/walk.cuh"

namespace lumat::cuda {

// Constants are written as their bits, which loses nothing and spells NaN too.
__device__ inline double from_bits(unsigned long long bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class F>
struct FusedStep : FusedMap<typename F::T> {
  template <int kWidth>
  __device__ auto load(Index row, Index col) const {
    return F::template load<kWidth>(this->in, row, col);
  }
  template <class Loaded>
  __device__ auto compute(const Loaded& loaded) const {
    return F::compute(loaded);
  }
};

template <class F>
struct FusedSource : FusedInputs<typename F::T> {};

template <int kWidth, class F>
__device__ auto load_at(const FusedSource<F>& source, Index row, Index col) {
  return F::template load<kWidth>(source, row, col);
}

template <class F, class Loaded>
__device__ auto elements_from(const FusedSource<F>&, const Loaded& loaded) {
  return F::compute(loaded);
}

// Adds kCount packs at a time, from `col` on while they start before `end`, and moves `col` on.
template <int kCount, int kWidth, class F, class T = typename F::T>
__device__ void add_packs(Total<T>& total, const FusedSource<F>& source, Segment segment, int& col,
                          int end) {
  const int step = group_size() * kWidth;
  for (; col + (kCount - 1) * step < end; col += kCount * step) {
    typename F::template Loaded<kWidth> loaded[kCount];
    LUMAT_UNROLL
    for (int k = 0; k < kCount; ++k) {
      loaded[k] = load_at<kWidth>(source, segment.row, segment.first + col + k * step);
    }
    T batch[kCount * kWidth];
    LUMAT_UNROLL
    for (int k = 0; k < kCount; ++k) F::compute(loaded[k]).copy_to(batch + k * kWidth);
    reducers::Sum<T>::add(total, batch, nullptr);
  }
}

// With packs, every row starts at the boundary of one.
template <class F, int kWidth, class Sum = reducers::Sum<typename F::T>>
__global__ void __launch_bounds__(kBlockThreads)
    sum_segments_kernel(FusedSource<F> source, RowSplit split, typename Sum::State* partials,
                        ResultSink<Sum> sink) {
  constexpr int kBatch =
      loads_in_flight<typename F::T, kWidth, typename F::template Loaded<kWidth>>();
  const Segment segment = split.of_this_group();
  const int packed = segment.count / kWidth * kWidth;
  auto total = Sum::identity();
  int col = lane_in_group() * kWidth;
  add_packs<kBatch, kWidth>(total, source, segment, col, packed);
  add_packs<1, kWidth>(total, source, segment, col, packed);
  if constexpr (kWidth > 1) {
    col = packed + lane_in_group();
    add_packs<1, 1>(total, source, segment, col, segment.count);
  }
  finish_segment<Sum>(segment, total, partials, sink);
}

}  // namespace lumat::cuda
