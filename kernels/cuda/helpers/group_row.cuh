// For kernels in which a group makes several passes over one whole row.
#pragma once

#include "kernels/cuda/helpers/group.cuh"
#include "kernels/cuda/helpers/launch.cuh"
#include "kernels/reducers.h"

// Left to choose how many blocks share a multiprocessor, the compiler spills registers for double.
#define LUMAT_GROUP_ROW_BOUNDS __launch_bounds__(kBlockThreads, sizeof(T) == 4 ? 3 : 2)

namespace lumat::cuda {

template <class T>
LaunchShape group_for_each_row(In<T> in) {
  constexpr Index kPerThread = 8;
  return groups_of(power_of_two_for(ceil_div(in.cols, kPerThread), 1, kBlockThreads), in.rows);
}

// A group beyond the last row has row 0 and no columns, and still takes part in the shuffles.
template <class T>
class GroupRow {
 public:
  Index number;
  Index cols;

  __device__ explicit GroupRow(In<T> in)
      : number(group_number() < in.rows ? group_number() : 0),
        cols(group_number() < in.rows ? in.cols : 0) {}

  // Calls visit(col, the element of each matrix...) for this thread's share of the columns.
  template <class Visit, class... Matrices>
  __device__ void for_each_column(Visit visit, Matrices... matrices) const {
    constexpr int kInFlight = sizeof(T) == 4 && sizeof...(Matrices) == 1 ? 8 : 4;
    const int turn = kInFlight * group_size();
    for (Index first = lane_in_group(); first < cols; first += turn) {
      const int reach = cols - first < turn ? static_cast<int>(cols - first) : turn;
      visit_batches<kInFlight>(visit, first, reach,
                               load_batch<kInFlight>(matrices.row(number) + first, reach)...);
    }
  }

  // Of term(the element of each matrix...), as precise as a sum of values of type T, in every
  // thread.
  template <class Term, class... Matrices>
  __device__ double sum(Term term, Matrices... matrices) const {
    Total<T> share{};
    for_each_column([&](Index, auto... elements) { share.add(term(elements...)); }, matrices...);
    return merge_group<reducers::Sum<T>>(share).value();
  }

 private:
  template <int kInFlight>
  struct Batch {
    T values[kInFlight];
  };

  template <int kInFlight>
  __device__ static Batch<kInFlight> load_batch(const T* first, int reach) {
    Batch<kInFlight> batch;
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      const int step = k * group_size();
      batch.values[k] = step < reach ? first[step] : 0;
    }
    return batch;
  }

  template <int kInFlight, class Visit, class... Batches>
  __device__ static void visit_batches(Visit visit, Index first, int reach, Batches... batches) {
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      const int step = k * group_size();
      if (step < reach) visit(first + step, batches.values[k]...);
    }
  }
};

}  // namespace lumat::cuda
