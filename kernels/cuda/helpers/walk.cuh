// The kernel behind each_element.cuh.
#pragma once

#include "kernels/cuda/helpers/block.cuh"

namespace lumat::cuda {

struct Walk {
  Index rows;
  Index cols;
  // kBlockThreads positions, as whole rows and further columns.
  int step_rows;
  int step_cols;
};

template <int kPerThread, class Step>
__global__ void __launch_bounds__(kBlockThreads) each_element_kernel(Walk walk, Step step) {
  const Index first = Index{blockIdx.x} * (kBlockThreads * kPerThread) + threadIdx.x;
  Index row = first < walk.cols ? 0 : first / walk.cols;
  Index col = first - row * walk.cols;

  Index rows[kPerThread];
  Index cols[kPerThread];
  decltype(step.load(0, 0)) loaded[kPerThread];
  LUMAT_UNROLL
  for (int k = 0; k < kPerThread; ++k) {
    rows[k] = row;
    cols[k] = col;
    if (row < walk.rows) loaded[k] = step.load(row, col);
    row += walk.step_rows;
    col += walk.step_cols;
    if (col >= walk.cols) {
      col -= walk.cols;
      ++row;
    }
  }
  LUMAT_UNROLL
  for (int k = 0; k < kPerThread; ++k) {
    if (rows[k] < walk.rows) step.store(rows[k], cols[k], loaded[k]);
  }
}

}  // namespace lumat::cuda
