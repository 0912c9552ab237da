// The one way in which kernels are launched.
#pragma once

#include <algorithm>
#include <bit>
#include <climits>

#include "kernels/cuda/backend.h"
#include "kernels/error.h"

namespace lumat::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxBlockThreads = 1024;

// Enough blocks to fill any GPU. Work is split by this, not by the card at hand, so that sums are
// formed in the same order on every card.
inline constexpr Index kEnoughBlocks = 2048;

// Grids have one dimension, since the other two end at 65,535.
struct LaunchShape {
  Index blocks;
  int threads_x;
  int threads_y = 1;
  Index shared_bytes = 0;
};

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), LaunchShape shape, const Arguments&... arguments) {
  constexpr Index kSharedWithoutOptIn = 48 << 10;
  if (shape.blocks > INT_MAX) fail("the matrix needs more blocks than one CUDA launch can have");
  if (shape.shared_bytes > kSharedWithoutOptIn) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               current_gpu().shared_memory_limit()),
          "asking for shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(shape.blocks));
  config.blockDim = dim3(shape.threads_x, shape.threads_y);
  config.dynamicSmemBytes = shape.shared_bytes;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

// All shared memory is dynamic, sized by LaunchShape::shared_bytes.
extern __shared__ __align__(16) unsigned char block_shared_memory[];

template <class T>
__device__ T* shared_array(Index offset_bytes = 0) {
  return reinterpret_cast<T*>(block_shared_memory + offset_bytes);
}

// The least power of two that is at least `count`, kept within [least, most].
inline int power_of_two_for(Index count, int least, int most) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<Index>(count, least, most)));
}

}  // namespace lumat::cuda
