// Runs a step at each position of a rows×cols range. Neighbouring threads take neighbouring
// positions across row ends, so that narrow matrices are read as well as wide ones.
#pragma once

#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/simd/walk.cuh"
#include "kernels/elements.h"

namespace lumat::cuda {

inline Walk walk_over(Index rows, Index cols) {
  if (cols == 0) return {};
  return {rows, cols, static_cast<int>(kBlockThreads / cols),
          static_cast<int>(kBlockThreads % cols)};
}

inline Index blocks_for(Walk walk, int per_thread) {
  return ceil_div(walk.rows * walk.cols, Index{kBlockThreads} * per_thread);
}

// A step has load(row, col) and store(row, col, loaded). They are separate so that each thread has
// kPerThread loads in flight before it needs the first.
template <int kPerThread = 4, int kLeastBlocks = 0, class Step>
void each_element(Index rows, Index cols, const Step& step) {
  const Walk walk = walk_over(rows, cols);
  launch(each_element_kernel<kPerThread, Step, kLeastBlocks>,
         {blocks_for(walk, kPerThread), kBlockThreads}, walk, step);
}

// `kernel` is a map_kernel for this step, and takes the first `packed` columns by packs.
template <class T, class Kernel, class Step>
void launch_map(Kernel kernel, Index packed, const Step& step) {
  const Walk packs = walk_over(step.out.rows, packed / kFullWidth<T>);
  const Walk singles = walk_over(step.out.rows, step.out.cols - packed);
  const Index pack_blocks = blocks_for(packs, PackedWalk::kPacksPerThread);
  launch(kernel, {pack_blocks + blocks_for(singles, PackedWalk::kSinglesPerThread), kBlockThreads},
         PackedWalk{packs, singles, static_cast<unsigned>(pack_blocks)}, step);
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
template <int kPerThread = 4, int kLeastBlocks = 0, class T, class Source>
void fill_from(Out<T> out, const Source& source) {
  each_element<kPerThread, kLeastBlocks>(out.rows, out.cols, FillStep<T, Source>{out, source});
}

}  // namespace lumat::cuda
