// The one way in which kernels are launched.
#pragma once

#include <algorithm>
#include <bit>
#include <climits>

#include "kernels/cuda/fused/compiled_kernel.h"
#include "kernels/cuda/runtime/backend.h"
#include "kernels/cuda/simd/block.cuh"
#include "kernels/error.h"

namespace lumat::cuda {

// Enough blocks to fill any GPU. Work is split by this, not by the card at hand, so that sums are
// formed in the same order on every card.
inline constexpr Index kEnoughBlocks = 2048;

inline dim3 grid_of(LaunchShape shape) {
  if (shape.blocks > INT_MAX) fail("the matrix needs more blocks than one CUDA launch can have");
  return {static_cast<unsigned>(shape.blocks)};
}

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), LaunchShape shape, const Arguments&... arguments) {
  if (shape.shared_bytes > kSharedWithoutOptIn) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               current_gpu().shared_memory_limit()),
          "asking for shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = grid_of(shape);
  config.blockDim = dim3(shape.threads_x, shape.threads_y);
  config.dynamicSmemBytes = shape.shared_bytes;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

// Nothing converts the arguments, so they must be laid out as the kernel's parameters are.
template <class... Arguments>
void launch(CompiledKernel kernel, LaunchShape shape, Arguments... arguments) {
  void* addresses[] = {&arguments...};
  kernel.launch(grid_of(shape), dim3(shape.threads_x, shape.threads_y), shape.shared_bytes,
                addresses);
}

// The least power of two that is at least `count`, kept within [least, most].
inline int power_of_two_for(Index count, int least, int most) {
  return static_cast<int>(std::bit_ceil<std::uint64_t>(std::clamp<Index>(count, least, most)));
}

}  // namespace lumat::cuda
