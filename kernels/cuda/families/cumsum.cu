// Running sums along each row. A group of at most a warp walks along a segment of a row, starting
// from the total of the segments before it.
#include "kernels/cuda/helpers/rows.cuh"

namespace lumat::cuda {
namespace {

constexpr int kInFlight = 8;

// The sum of the values of this lane and those before it in the group.
template <class T>
__device__ T sum_prefix(T value) {
  for (int distance = 1; distance < group_size(); distance *= 2) {
    const T earlier = __shfl_up_sync(kAllLanes, value, distance, group_size());
    if (lane_in_group() >= distance) value += earlier;
  }
  return value;
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    cumsum_kernel(Out<T> out, In<T> in, RowSplit split, const Total<T>* segment_totals) {
  const Segment segment = split.of_this_group();
  const T* from = in.row(segment.row) + segment.first;
  T* to = out.row(segment.row) + segment.first;
  const int lanes = group_size();

  Total<T> before{};
  if (segment_totals != nullptr) {
    before = merge_states<reducers::Sum<T>>(segment_totals + segment.row * split.segments,
                                            segment.number);
  }
  // All groups of a warp take the same number of turns.
  for (int first = 0; first < split.length; first += kInFlight * lanes) {
    T values[kInFlight];
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      const int col = first + k * lanes + lane_in_group();
      values[k] = col < segment.count ? from[col] : 0;
    }
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      const int col = first + k * lanes + lane_in_group();
      const T prefix = sum_prefix(values[k]);
      if (col < segment.count) to[col] = static_cast<T>(before.value()) + prefix;
      before.add(__shfl_sync(kAllLanes, prefix, lanes - 1, lanes));
    }
  }
}

struct NoSink {
  template <class State>
  __device__ void put(Index, Index, State) const {}
};

template <class T>
void cumsum(Out<T> out, In<T> in) {
  const RowSplit split = split_rows(in.rows, in.cols);
  const Index groups = in.rows * split.segments;
  const Buffer<Total<T>> totals(scratch_pool(), split.segments > 1 ? groups : 0);
  if (split.segments > 1) reduce_segments<reducers::Sum<T>>(in, split, totals.data(), NoSink());
  const int lanes = power_of_two_for(ceil_div(split.length, kInFlight), 1, kWarp);
  launch(cumsum_kernel<T>, groups_of(lanes, groups), out, in, split, totals.data());
}

}  // namespace

void install_cumsum(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) { bind<cumsum<T>>(kernels.cumsum); });
}

}  // namespace lumat::cuda
