// What the attention kernels with and without tensor cores share.
#pragma once

#include <cmath>

#include "kernels/common/attention/attention.h"
#include "kernels/cuda/simd/block.cuh"

// Left to itself, nvcc unrolls the loops over a tile until it is short of registers.
#ifdef __CUDACC__
#define LUMAT_NO_UNROLL _Pragma("unroll 1")
#else
#define LUMAT_NO_UNROLL
#endif

namespace lumat::cuda {

// Later queries see more keys, so their blocks start first.
__device__ inline Index block_from_last() { return gridDim.x - 1 - blockIdx.x; }

// A product that is not fused with the subtraction of the shift. Both passes then round a score
// alike, and the largest never exceeds its shift.
template <class T>
__device__ T scaled(T score, T scale) {
  return std::fma(score, scale, T{0});
}

}  // namespace lumat::cuda
