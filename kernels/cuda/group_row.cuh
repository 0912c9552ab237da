// For kernels in which a group makes several passes over one whole row.
#pragma once

#include "kernels/cuda/group.cuh"
#include "kernels/cuda/launch.cuh"
#include "kernels/reducers.h"

// Left to choose how many blocks share a multiprocessor, the compiler spills registers for double.
#define LUMAT_GROUP_ROW_BOUNDS __launch_bounds__(kBlockThreads, 2)

namespace lumat::cuda {

template <class T>
LaunchShape group_for_each_row(In<T> in) {
  constexpr Index kPerThread = 8;
  return groups_of(power_of_two_for(ceil_div(in.cols, kPerThread), 1, kBlockThreads), in.rows);
}

// A group beyond the last row has row 0 and no columns, and still takes part in the shuffles.
struct GroupRow {
  Index number;
  Index cols;

  template <class T>
  __device__ explicit GroupRow(In<T> in)
      : number(group_number() < in.rows ? group_number() : 0),
        cols(group_number() < in.rows ? in.cols : 0) {}

  // This thread's share of them.
  template <class Visit>
  __device__ void for_each_column(Visit visit) const {
    for (Index col = lane_in_group(); col < cols; col += group_size()) visit(col);
  }

  // Of term(col) over the row, as precise as a sum of values of type T, in every thread.
  template <class T, class Term>
  __device__ double sum(Term term) const {
    Total<T> share{};
    for_each_column([&](Index col) { share.add(term(col)); });
    return merge_group<reducers::Sum<T>>(share).value();
  }
};

}  // namespace lumat::cuda
