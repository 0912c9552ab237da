// What the code generated from a Program includes. That code is a type F, with the type T of its
// elements, and at<kWidth>(inputs, row, col), which computes a pack of them.
#pragma once

#include "kernels/cuda/helpers/formulas.cuh"
#include "kernels/cuda/helpers/segments.cuh"
#include "kernels/cuda/helpers/sinks.cuh"
#include "kernels/cuda/helpers/slices.cuh"
#include "kernels/cuda/helpers/walk.cuh"
#include "kernels/cuda/jit/fused_inputs.cuh"

namespace lumat::cuda {

// Constants are written as their bits, which loses nothing and spells NaN too.
__device__ inline double from_bits(unsigned long long bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class F, int kWidth, class T = typename F::T>
struct FusedStep : FusedMap<T> {
  __device__ Pack<T, kWidth> load(Index row, Index pack) const {
    return F::template at<kWidth>(this->in, row, this->first_col + pack * kWidth);
  }
  __device__ void store(Index row, Index pack, Pack<T, kWidth> values) const {
    values.store(this->out.row(row) + this->first_col + pack * kWidth);
  }
};

template <class F>
struct FusedSource : FusedInputs<typename F::T> {};

template <int kWidth, class F>
__device__ auto pack_at(const FusedSource<F>& source, Index row, Index col) {
  return F::template at<kWidth>(source, row, col);
}

// With packs, every row starts at the boundary of one.
template <class F, int kWidth, class Sum = reducers::Sum<typename F::T>>
__global__ void __launch_bounds__(kBlockThreads)
    sum_segments_kernel(FusedSource<F> source, RowSplit split, typename Sum::State* partials,
                        ResultSink<Sum> sink) {
  const Segment segment = split.of_this_group();
  const int packed = segment.count / kWidth * kWidth;
  auto share = Sum::identity();
  LUMAT_UNROLL_BY_4
  for (int col = lane_in_group() * kWidth; col < packed; col += group_size() * kWidth) {
    Sum::add(share, pack_at<kWidth>(source, segment.row, segment.first + col).values, 0, 0);
  }
  if constexpr (kWidth > 1) {
    for (int col = packed + lane_in_group(); col < segment.count; col += group_size()) {
      Sum::add(share, pack_at<1>(source, segment.row, segment.first + col).values, 0, 0);
    }
  }
  finish_segment<Sum>(segment, share, partials, sink);
}

}  // namespace lumat::cuda
