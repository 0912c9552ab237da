// What the kernels that are generated from a Program take.
#pragma once

#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {

template <class T>
struct FusedInputs {
  static constexpr int kMost = 17;

  // Generated code knows which of the three ways to read each input in.
  struct Input {
    const T* data;
    Index row_step;
    T number;

    __device__ T of_row(Index row) const { return data[row * row_step]; }
    template <int kWidth>
    __device__ Pack<T, kWidth> along_row(Index row, Index col) const {
      return Pack<T, kWidth>::load(data + row * row_step + col);
    }
  };

  Index rows;
  Index cols;
  Input inputs[kMost];
};

template <class T>
struct FusedMap {
  Out<T> out;
  FusedInputs<T> in;
};

}  // namespace lumat::cuda
