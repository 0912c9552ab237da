// Convolution that filters each channel on its own, into `multiplier` neighbouring outputs. It is
// too little arithmetic for cuBLAS, so a thread computes one element. The matrices are as in
// convolution.h.
#pragma once

#include "kernels/common/reduce/reducers.h"
#include "kernels/cuda/convolution/taps.cuh"
#include "kernels/cuda/reduce/columns.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {

template <class T>
struct Depthwise {
  In<T> in;
  In<T> weight;
  const T* bias;
  Windows windows;
  Index multiplier = weight.rows / in.cols;

  __device__ T operator()(Index row, Index output) const {
    const Index channel = output / multiplier;
    T sum = 0;
    for_each_tap(windows, windows.out.pixel_at(row), [&](Index tap, Index source) {
      sum += (source != kInPadding ? in.at(source, channel) : 0) * weight.at(output, tap);
    });
    return bias != nullptr ? sum + bias[output] : sum;
  }
};

template <class T>
struct DepthwiseInputGrad {
  In<T> grad;
  In<T> weight;
  Windows windows;
  Index multiplier;

  __device__ T operator()(Index row, Index channel) const {
    T sum = 0;
    for_each_window_over(windows, windows.in.pixel_at(row), [&](Pixel window, Index tap) {
      const T* grads = grad.row(windows.out.row_of(window));
      for (Index output = channel * multiplier; output < (channel + 1) * multiplier; ++output)
        sum += grads[output] * weight.at(output, tap);
    });
    return sum;
  }
};

// The terms of the weight's gradient: a row for each window, with the outputs of each tap in turn.
// It is also the sink of their column sums.
template <class T>
struct DepthwiseTerms {
  Index rows;
  Index cols;
  Out<T> out;
  In<T> grad;
  In<T> in;
  Windows windows;
  Index multiplier = grad.cols / in.cols;

  __device__ void put(Index, Index col, Total<T> sum) const {
    out.at(col % grad.cols, col / grad.cols) = static_cast<T>(sum.value());
  }
};

template <int kWidth, class T>
__device__ Pack<T, 1> load_at(const DepthwiseTerms<T>& terms, Index row, Index col) {
  const auto& [in, out, down, across] = terms.windows;
  const Index output = col % terms.grad.cols;
  const Index tap = col / terms.grad.cols;
  const Pixel window = out.pixel_at(row);
  const Pixel pixel{window.image, down.position(window.y, tap / across.kernel),
                    across.position(window.x, tap % across.kernel)};
  const T value = in.contains(pixel) ? terms.in.at(in.row_of(pixel), output / terms.multiplier) : 0;
  return {value * terms.grad.at(row, output)};
}

template <class T>
__device__ Pack<T, 1> elements_from(const DepthwiseTerms<T>&, Pack<T, 1> loaded) {
  return loaded;
}

template <class T>
void depthwise_weight_grad(Out<T> out, In<T> grad, In<T> in, const Windows& windows) {
  using Terms = DepthwiseTerms<T>;
  using Sum = reducers::Sum<T>;
  const Terms terms{grad.rows, out.size(), out, grad, in, windows};
  reduce_columns_with<Sum, T>(reduce_slices_kernel<Sum, T, 1, Terms, AllRows, Terms>, 1, terms,
                              AllRows{grad.rows}, terms);
}

}  // namespace lumat::cuda
