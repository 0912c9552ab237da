// How the groups of a kernel divide the rows that they reduce.
#pragma once

#include "kernels/cuda/simd/group.cuh"

namespace lumat::cuda {

struct Segment {
  Index row;
  Index number;  // within the row
  Index first;
  int count;  // 0 for a group beyond the last row
};

struct RowSplit {
  Index rows;
  Index cols;
  Index segments;  // in each row
  int length;

  __device__ Segment of_this_group() const {
    const Index group = group_number();
    const Index row = segments == 1 ? group : group / segments;
    if (row >= rows) return {};
    const Index number = group - row * segments;
    const Index left = cols - number * length;
    return {row, number, number * length, left < length ? static_cast<int>(left) : length};
  }
};

// Merges the states of the group's threads into `partials`, or into the sink if that is null.
template <class Reducer, class State, class Sink>
__device__ void finish_segment(Segment segment, State own, State* partials, Sink sink) {
  const State state = merge_group<Reducer>(own);
  if (segment.count == 0 || lane_in_group() != 0) return;
  if (partials != nullptr) {
    partials[group_number()] = state;
  } else {
    sink.put(segment.row, 0, state);
  }
}

}  // namespace lumat::cuda
