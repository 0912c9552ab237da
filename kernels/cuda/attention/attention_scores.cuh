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

// The KeyMask of one tile, in numbers that take a register each.
struct TileMask {
  static constexpr int kNoLimit = 1 << 10;
  int queries;
  int keys;
  int lead = kNoLimit;
  int lag = -kNoLimit;

  __device__ static TileMask of(KeyMask block) {
    const auto near = [](Index x) {
      return static_cast<int>(x < -kNoLimit ? -kNoLimit : (x > kNoLimit ? kNoLimit : x));
    };
    return {near(block.queries), near(block.keys), near(block.lead), near(block.lag)};
  }

  __device__ int first_key(int query) const { return query + lag > 0 ? query + lag : 0; }
  __device__ int end_of_keys(int query) const {
    return query + lead < keys ? query + lead + 1 : keys;
  }
  __device__ bool sees(int query, int key) const {
    return query < queries && key >= query + lag && key < end_of_keys(query);
  }
  __device__ bool hides_all() const { return queries == 0 || first_key(0) >= keys; }
};

// Later queries see more keys, so their blocks start first.
__device__ inline Index block_from_last() { return gridDim.x - 1 - blockIdx.x; }

// A product that is not fused with the subtraction of the shift. Both passes then round a score
// alike, and the largest never exceeds its shift.
template <class T>
__device__ T scaled(T score, T scale) {
  return std::fma(score, scale, T{0});
}

}  // namespace lumat::cuda
