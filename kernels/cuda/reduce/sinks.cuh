// A sink takes the final state of a reduction: put(row, col, state).
#pragma once

#include "kernels/common/reduce/reducers.h"
#include "kernels/cuda/simd/block.cuh"

namespace lumat::cuda {

// For a row or a column of results, so one of the two positions is 0.
template <class Reducer>
struct ResultSink {
  Results results;

  __device__ void put(Index row, Index col, typename Reducer::State state) const {
    double value = Reducer::value(state);
    if (results.divisor != 1) value /= results.divisor;
    if (results.take_root) value = std::sqrt(value);
    if constexpr (requires { Reducer::unit(state); }) {
      value *= Reducer::unit(state);
      if (!results.take_root) value *= Reducer::unit(state);
    }
    const Index at = (row + col) * results.step;
    switch (results.dtype) {
      case DType::float32: static_cast<float*>(results.data)[at] = static_cast<float>(value); break;
      case DType::float64: static_cast<double*>(results.data)[at] = value; break;
      case DType::int64: static_cast<Index*>(results.data)[at] = static_cast<Index>(value); break;
      case DType::float16:
      case DType::bfloat16: break;  // no reduction gives these
    }
  }
};

}  // namespace lumat::cuda
