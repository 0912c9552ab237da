// The threads and the shared memory of a block.
#pragma once

#include <cuda_runtime.h>

#include "kernels/view.h"

namespace lumat::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxBlockThreads = 1024;

// Grids have one dimension, since the other two end at 65,535.
struct LaunchShape {
  Index blocks;
  int threads_x;
  int threads_y = 1;
  Index shared_bytes = 0;
};

// All shared memory is dynamic, sized by LaunchShape::shared_bytes. Tensor cores need the
// alignment.
extern __shared__ __align__(32) unsigned char block_shared_memory[];

template <class T>
__device__ T* shared_array(Index offset_bytes = 0) {
  return reinterpret_cast<T*>(block_shared_memory + offset_bytes);
}

}  // namespace lumat::cuda
