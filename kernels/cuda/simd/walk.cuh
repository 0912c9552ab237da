// The kernels behind each_element.cuh.
#pragma once

#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {

struct Walk {
  Index rows;
  Index cols;
  // kBlockThreads positions, as whole rows and further columns.
  int step_rows;
  int step_cols;
};

template <int kPerThread, class Load, class Store>
__device__ void walk_block(Walk walk, unsigned block, Load load, Store store) {
  const Index first = Index{block} * (kBlockThreads * kPerThread) + threadIdx.x;
  Index row = first < walk.cols ? 0 : first / walk.cols;
  Index col = first - row * walk.cols;

  Index rows[kPerThread];
  Index cols[kPerThread];
  decltype(load(0, 0)) loaded[kPerThread];
  LUMAT_UNROLL
  for (int k = 0; k < kPerThread; ++k) {
    rows[k] = row;
    cols[k] = col;
    if (row < walk.rows) loaded[k] = load(row, col);
    row += walk.step_rows;
    col += walk.step_cols;
    if (col >= walk.cols) {
      col -= walk.cols;
      ++row;
    }
  }
  LUMAT_UNROLL
  for (int k = 0; k < kPerThread; ++k) {
    if (rows[k] < walk.rows) store(rows[k], cols[k], loaded[k]);
  }
}

// With kLeastBlocks, a thread may have all the registers that so many resident blocks leave it.
template <int kPerThread, class Step, int kLeastBlocks = 0>
__global__ void __launch_bounds__(kBlockThreads, kLeastBlocks)
    each_element_kernel(Walk walk, Step step) {
  walk_block<kPerThread>(
      walk, blockIdx.x, [&](Index row, Index col) { return step.load(row, col); },
      [&](Index row, Index col, const auto& loaded) { step.store(row, col, loaded); });
}

// The first blocks take the leading columns by packs, and the others the remaining columns one by
// one. Since that is one launch, a refusal cannot leave half a result.
struct PackedWalk {
  static constexpr int kPacksPerThread = 2;
  static constexpr int kSinglesPerThread = 4;
  Walk packs;
  Walk singles;
  unsigned pack_blocks;
};

template <int kPerThread, int kWidth, class Step>
__device__ void walk_from(Index first_col, Walk walk, unsigned block, const Step& step) {
  const auto load = [&](Index row, Index k) {
    return step.template load<kWidth>(row, first_col + k * kWidth);
  };
  const auto store = [&](Index row, Index k, const auto& loaded) {
    step.compute(loaded).store(step.out.row(row) + first_col + k * kWidth);
  };
  walk_block<kPerThread>(walk, block, load, store);
}

// The step has `out`, load<kWidth>(row, col), and compute(loaded), which gives a pack of results.
template <class T, class Step>
__global__ void __launch_bounds__(kBlockThreads) map_kernel(PackedWalk walk, Step step) {
  constexpr int kWidth = kFullWidth<T>;
  if (blockIdx.x < walk.pack_blocks) {
    walk_from<PackedWalk::kPacksPerThread, kWidth>(0, walk.packs, blockIdx.x, step);
  } else {
    walk_from<PackedWalk::kSinglesPerThread, 1>(walk.packs.cols * kWidth, walk.singles,
                                                blockIdx.x - walk.pack_blocks, step);
  }
}

}  // namespace lumat::cuda
