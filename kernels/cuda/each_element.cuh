// Runs a step at each position of a rows×cols range. Neighbouring threads take neighbouring
// positions across row ends, so that narrow matrices are read as well as wide ones.
#pragma once

#include "kernels/cuda/launch.cuh"
#include "kernels/elements.h"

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

// A step has load(row, col) and store(row, col, loaded). They are apart so that each thread has
// kPerThread loads in flight before it needs the first.
template <int kPerThread = 4, class Step>
void each_element(Index rows, Index cols, const Step& step) {
  const Walk walk{rows, cols, static_cast<int>(kBlockThreads / cols),
                  static_cast<int>(kBlockThreads % cols)};
  const Index blocks = ceil_div(rows * cols, Index{kBlockThreads} * kPerThread);
  launch(each_element_kernel<kPerThread, Step>, {blocks, kBlockThreads}, walk, step);
}

template <class T, class Source>
struct FillStep {
  Out<T> out;
  Source source;

  __device__ auto load(Index row, Index col) const { return source(row, col); }
  template <class Value>
  __device__ void store(Index row, Index col, Value value) const {
    out.at(row, col) = convert_element<T>(value);
  }
};

// out(row, col) = source(row, col), converted to the type of out.
template <int kPerThread = 4, class T, class Source>
void fill_from(Out<T> out, const Source& source) {
  each_element<kPerThread>(out.rows, out.cols, FillStep<T, Source>{out, source});
}

}  // namespace lumat::cuda
