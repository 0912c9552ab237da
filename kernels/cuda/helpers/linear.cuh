// x·weightᵀ + bias, with x of m×k and weights of n×k.
//
// Compact weights come from a source, which gives one weight as a float with
// (row, col), and reads kWidth of them in 16 bytes with load(row, col) and then widen(loaded, i).
// layout(row) says where in a row such loads are aligned.
#pragma once

#include "kernels/cuda/blas_product.h"
#include "kernels/cuda/helpers/each_element.cuh"
#include "kernels/cuda/helpers/group.cuh"
#include "kernels/cuda/helpers/pack.cuh"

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

inline constexpr int kFewRows = 16;

struct FloatSum {
  __device__ static float merge(float a, float b) { return a + b; }
};

// A warp reads one row of weights, once, and keeps a sum for each row of x, which the caches serve.
template <int kMostRows, class Source>
__global__ void __launch_bounds__(kBlockThreads)
    few_rows_kernel(Out<float> out, In<float> x, Source weights, const float* bias) {
  constexpr int kInFlight = kMostRows == 1 ? 4 : 2;
  constexpr int kFloats = kFullWidth<float>;
  // A warp without a row repeats the last, since shuffles need all lanes.
  const Index row = group_number() < out.cols ? group_number() : out.cols - 1;
  const auto layout = weights.layout(row);
  float sums[kMostRows]{};
  for (Index first = lane_in_group(); first < layout.packs; first += kInFlight * kWarp) {
    typename Source::Loaded loaded[kInFlight];
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      const Index pack = first + k * kWarp;
      loaded[k] = weights.load(row, layout.pack_column(pack < layout.packs ? pack : first));
    }
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      if (first + k * kWarp >= layout.packs) continue;
      const Index col = layout.pack_column(first + k * kWarp);
      float widened[Source::kWidth];
      LUMAT_UNROLL
      for (int j = 0; j < Source::kWidth; ++j) widened[j] = Source::widen(loaded[k], j);
      LUMAT_UNROLL
      for (int i = 0; i < kMostRows; ++i) {
        if (i >= x.rows) continue;
        LUMAT_UNROLL
        for (int part = 0; part < Source::kWidth; part += kFloats) {
          const auto inputs = load_anywhere<kFloats>(x.row(i) + col + part);
          LUMAT_UNROLL
          for (int j = 0; j < kFloats; ++j) sums[i] += inputs.values[j] * widened[part + j];
        }
      }
    }
  }
  const bool has_edge = lane_in_group() < layout.edges;
  const Index edge = has_edge ? layout.edge_column(lane_in_group()) : 0;
  const float edge_weight = has_edge ? weights(row, edge) : 0;
  LUMAT_UNROLL
  for (int i = 0; i < kMostRows; ++i) {
    if (i >= x.rows) continue;
    if (has_edge) sums[i] += x.at(i, edge) * edge_weight;
    const float sum = merge_lanes<FloatSum>(sums[i], kWarp);
    if (lane_in_group() == 0 && group_number() < out.cols) {
      out.at(i, row) = bias != nullptr ? sum + bias[row] : sum;
    }
  }
}

template <class Source>
struct RowsFrom {
  Source weights;
  Index first;

  __device__ float operator()(Index row, Index col) const { return weights(first + row, col); }
};

// The weights go to cuBLAS a panel at a time, in the type of x.
template <class Factor, class Source>
void multiply_by_panels(Out<float> out, In<Factor> x, const Source& weights,
                        LinearOptions options) {
  constexpr Index kPanelElements = Index{1} << 22;
  const Index stride = round_up(x.cols, kFullWidth<Factor>);
  const Index panel_rows =
      std::min<Index>(out.cols, std::bit_floor<std::uint64_t>(ceil_div(kPanelElements, stride)));
  const Buffer<Factor> buffer(scratch_pool(), panel_rows * stride);
  const Product product = start_with_bias(out, options);
  for (Index first = 0; first < out.cols; first += panel_rows) {
    const Out<Factor> panel{buffer.data(), std::min(panel_rows, out.cols - first), x.cols, stride};
    fill_from(panel, RowsFrom<Source>{weights, first});
    multiply_with_blas(View::of(out).block(0, first, out.rows, panel.rows), View::of(x),
                       View::of(panel), product);
  }
}

template <class Source>
void compact_linear(Out<float> out, In<float> x, const Source& weights, LinearOptions options) {
  if (x.rows > kFewRows) return multiply_by_panels(out, x, weights, options);
  launch(x.rows == 1 ? few_rows_kernel<1, Source> : few_rows_kernel<kFewRows, Source>,
         groups_of(kWarp, out.cols), out, x, weights, static_cast<const float*>(options.bias));
}

}  // namespace lumat::cuda
