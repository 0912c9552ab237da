// Runs a step at each position of a rows×cols range. Neighbouring threads take neighbouring
// positions across row ends, so that narrow matrices are read as well as wide ones.
#pragma once

#include "kernels/cuda/helpers/launch.cuh"
#include "kernels/cuda/helpers/walk.cuh"
#include "kernels/elements.h"

namespace lumat::cuda {

template <class Kernel, class Step>
void launch_walk(Kernel kernel, int per_thread, Index rows, Index cols, const Step& step) {
  const Walk walk{rows, cols, static_cast<int>(kBlockThreads / cols),
                  static_cast<int>(kBlockThreads % cols)};
  const Index blocks = ceil_div(rows * cols, Index{kBlockThreads} * per_thread);
  launch(kernel, {blocks, kBlockThreads}, walk, step);
}

// A step has load(row, col) and store(row, col, loaded). They are apart so that each thread has
// kPerThread loads in flight before it needs the first.
template <int kPerThread = 4, class Step>
void each_element(Index rows, Index cols, const Step& step) {
  launch_walk(each_element_kernel<kPerThread, Step>, kPerThread, rows, cols, step);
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
