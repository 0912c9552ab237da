// The passes over a held row that softmax and cross-entropy have in common.
#pragma once

#include "kernels/cuda/normalize/held_row.cuh"
#include "kernels/cuda/reduce/float_reducers.cuh"

namespace lumat::cuda {

template <class T>
using ExpSumOf = typename OnlineExpSum<T>::State;

// NaN need not reach the maximum, since it reaches the sum.
template <class T>
struct Maximum {
  __device__ static T identity() { return -kInfinity<T>; }
  __device__ static T merge(T a, T b) { return std::fmax(a, b); }
};

// Turns each x into exp(x - max), or for the logarithm into x - max, and sums the exponentials.
template <class Row, class T = typename Row::Element>
__device__ ExpSumOf<T> exponentiate(Row& row, SoftmaxForm form) {
  const T max = row.reduce(Maximum<T>(), [](T x) { return x; });
  const T sum = row.sum([&](T& x) {
    const T exponential = std::exp(x - max);
    x = form == SoftmaxForm::plain ? exponential : x - max;
    return exponential;
  });
  return {max, sum};
}

}  // namespace lumat::cuda
