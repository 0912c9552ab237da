// Where elementwise inputs can be read by packs.
#pragma once

#include <algorithm>
#include <span>

#include "kernels/cuda/simd/pack.cuh"
#include "kernels/parameters.h"

namespace lumat::cuda {

template <class T>
bool rows_are_aligned(std::span<const Operand> inputs, Index rows) {
  return std::all_of(inputs.begin(), inputs.end(), [&](const Operand& input) {
    const T* data = static_cast<const T*>(input.data);
    return input.col_step == 0 || rows_are_aligned(data, input.row_step, rows);
  });
}

// How many leading columns can go by packs.
template <class T>
Index packed_columns(Out<T> out, std::span<const Operand> inputs) {
  if (!rows_are_aligned(out.data, out.stride, out.rows)) return 0;
  if (!rows_are_aligned<T>(inputs, out.rows)) return 0;
  return out.cols - out.cols % kFullWidth<T>;
}

}  // namespace lumat::cuda
