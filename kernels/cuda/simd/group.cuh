// A group is the threads that work on one row: the x dimension of a block. It is either a power of
// two within a warp, with several groups to a block, or whole warps that have the block alone.
//
// Shuffles need every lane of a warp, so a group without a row does not leave early.
#pragma once

#include <cstring>

#include "kernels/cuda/simd/block.cuh"

namespace lumat::cuda {

inline constexpr unsigned kAllLanes = 0xffffffff;

// At the start of shared memory: a state of up to 40 bytes for each warp.
inline constexpr Index kGroupScratchBytes = Index{kWarp} * 40;

inline LaunchShape groups_of(int lanes, Index group_count) {
  if (lanes > kWarp) return {group_count, lanes, 1, kGroupScratchBytes};
  const int per_block = kBlockThreads / lanes;
  return {ceil_div(group_count, per_block), lanes, per_block};
}

__device__ inline Index group_number() { return Index{blockIdx.x} * blockDim.y + threadIdx.y; }
__device__ inline int group_size() { return static_cast<int>(blockDim.x); }
__device__ inline int lane_in_group() { return static_cast<int>(threadIdx.x); }

template <class State>
__device__ State shuffle_xor(State state, int distance) {
  unsigned words[sizeof(State) / sizeof(unsigned)];
  memcpy(words, &state, sizeof(State));
  LUMAT_UNROLL
  for (unsigned& word : words) word = __shfl_xor_sync(kAllLanes, word, distance);
  memcpy(&state, words, sizeof(State));
  return state;
}

template <class T>
struct Plus {
  __device__ static T identity() { return 0; }
  __device__ static T merge(T a, T b) { return a + b; }
};

template <class Reducer, class State>
__device__ State merge_lanes(State state, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    state = Reducer::merge(state, shuffle_xor(state, distance));
  }
  return state;
}

// Gives every thread the merge of its group's states. If merge(a, b) and merge(b, a) can round
// differently, so can the threads' results.
template <class Reducer, class State>
__device__ State merge_group(State state) {
  static_assert(sizeof(State) * kWarp <= kGroupScratchBytes);
  if (group_size() <= kWarp) return merge_lanes<Reducer>(state, group_size());

  State* of_warp = shared_array<State>();
  state = merge_lanes<Reducer>(state, kWarp);
  if (lane_in_group() % kWarp == 0) of_warp[lane_in_group() / kWarp] = state;
  __syncthreads();
  // The warps' states repeat along each warp, padded to a power of two.
  const int warps = group_size() / kWarp;
  const int padded = 1 << (32 - __clz(warps - 1));
  const int warp = lane_in_group() & (padded - 1);
  state = warp < warps ? of_warp[warp] : Reducer::identity();
  __syncthreads();  // before the next call writes there
  return merge_lanes<Reducer>(state, padded);
}

}  // namespace lumat::cuda
