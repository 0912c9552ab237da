// Where elementwise inputs can be read by packs.
#pragma once

#include <algorithm>
#include <span>

#include "kernels/cuda/helpers/pack.cuh"
#include "kernels/parameters.h"

namespace lumat::cuda {

template <class T>
bool rows_are_aligned(std::span<const Operand> inputs, Index rows) {
  return std::all_of(inputs.begin(), inputs.end(), [&](const Operand& input) {
    const T* data = static_cast<const T*>(input.data);
    return input.col_step == 0 || rows_are_aligned(data, input.row_step, rows);
  });
}

// The leading columns that can go by packs. A remainder costs a second launch, which pays only for
// large matrices.
template <class T>
Index packed_columns(Out<T> out, std::span<const Operand> inputs) {
  constexpr Index kWorthTwoLaunches = 1 << 16;
  if (!rows_are_aligned(out.data, out.stride, out.rows)) return 0;
  if (!rows_are_aligned<T>(inputs, out.rows)) return 0;
  const Index remainder = out.cols % kFullWidth<T>;
  return remainder == 0 || out.size() >= kWorthTwoLaunches ? out.cols - remainder : 0;
}

}  // namespace lumat::cuda
