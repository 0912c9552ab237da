// What the kernels for x·weightᵀ + bias share, with x of m×k and weights of n×k.
#pragma once

#include "kernels/cuda/product/blas_product.h"
#include "kernels/cuda/simd/each_element.cuh"
#include "kernels/cuda/simd/group.cuh"
#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {

template <class T>
struct RepeatedRow {
  const T* row;

  __device__ T operator()(Index, Index col) const { return row[col]; }
};

// Starts `out` as the bias, if there is one, and returns the product that completes it.
template <class T>
Product start_with_bias(Out<T> out, LinearOptions options) {
  if (options.bias != nullptr) fill_from(out, RepeatedRow<T>{static_cast<const T*>(options.bias)});
  return {1, options.bias != nullptr ? 1.0 : 0.0, false, true, options.precision};
}

// Finishes element (i, the warp's number) of the result from each lane's part of its sum.
__device__ inline void store_dot(Out<float> out, int i, float part, const float* bias) {
  const float sum = merge_lanes<Plus<float>>(part, kWarp);
  const Index col = group_number();
  if (lane_in_group() == 0 && col < out.cols)
    out.at(i, col) = bias != nullptr ? sum + bias[col] : sum;
}

// The weights go to cuBLAS a panel at a time, in the type of x. restore(panel, first row) fills
// one.
template <class Factor, class Restore>
void multiply_by_panels(Out<float> out, In<Factor> x, Restore restore, LinearOptions options) {
  constexpr Index kPanelElements = Index{1} << 22;
  const Index stride = round_up(x.cols, kFullWidth<Factor>);
  const Index panel_rows =
      std::min<Index>(out.cols, std::bit_floor<std::uint64_t>(ceil_div(kPanelElements, stride)));
  const Buffer<Factor> buffer(scratch_pool(), panel_rows * stride);
  const Product product = start_with_bias(out, options);
  for (Index first = 0; first < out.cols; first += panel_rows) {
    const Out<Factor> panel{buffer.data(), std::min(panel_rows, out.cols - first), x.cols, stride};
    restore(panel, first);
    multiply_with_blas(View::of(out).block(0, first, out.rows, panel.rows), View::of(x),
                       View::of(panel), product);
  }
}

}  // namespace lumat::cuda
