// Running sums. Along a row, a group of at most a warp scans a segment, starting from the total of
// the segments before it. Down a column, a thread does the same for a slice of the rows.
#include "kernels/cuda/reduce/rows.cuh"
#include "kernels/cuda/simd/each_element.cuh"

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

  CompensatedSum<T> before{};
  if (segment_totals != nullptr) {
    const Total<T>* totals = segment_totals + segment.row * split.segments;
    before.sum = static_cast<T>(merge_states<reducers::Sum<T>>(totals, segment.number).value());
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
      if (col < segment.count) to[col] = before.value() + prefix;
      before.add(__shfl_sync(kAllLanes, prefix, lanes - 1, lanes));
    }
  }
}

struct NoSink {
  template <class State>
  __device__ void put(Index, Index, State) const {}
};

template <class T>
void cumsum_rows(Out<T> out, In<T> in) {
  const RowSplit split = split_rows(in.rows, in.cols);
  const Index groups = in.rows * split.segments;
  const Buffer<Total<T>> totals(scratch_pool(), split.segments > 1 ? groups : 0);
  if (split.segments > 1) reduce_segments<reducers::Sum<T>>(in, split, totals.data(), NoSink());
  const int lanes = power_of_two_for(ceil_div(split.length, kInFlight), 1, kWarp);
  launch(cumsum_kernel<T>, groups_of(lanes, groups), out, in, split, totals.data());
}

// A step at (slice, column). Without `writes_sums` it only stores the slice's total.
template <class T>
struct ColumnScanStep {
  Out<T> out;
  In<T> in;
  Index slice_rows;
  Total<T>* slice_totals;  // (slices - 1) × cols
  bool writes_sums;

  __device__ Total<T> load(Index slice, Index col) const {
    Total<T> before{};
    for (Index k = 0; writes_sums && k < slice; ++k) before.add(slice_totals[k * in.cols + col]);
    return before;
  }

  __device__ void store(Index slice, Index col, Total<T> before) const {
    const Index first = slice * slice_rows;
    const Index end = first + slice_rows < in.rows ? first + slice_rows : in.rows;
    for (Index row = first; row < end; row += kInFlight) {
      T values[kInFlight];
      LUMAT_UNROLL
      for (int k = 0; k < kInFlight; ++k) values[k] = row + k < end ? in.at(row + k, col) : 0;
      const auto start = static_cast<T>(before.value());
      T prefix = 0;
      LUMAT_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        prefix += values[k];
        if (writes_sums && row + k < end) out.at(row + k, col) = start + prefix;
      }
      before.add(prefix);
    }
    if (!writes_sums) slice_totals[slice * in.cols + col] = before;
  }
};

template <class T>
void cumsum_cols(Out<T> out, In<T> in) {
  // Slices give narrow matrices enough threads. A thread adds up the slices before its own, so
  // there are no more slices than a slice has rows.
  constexpr Index kEnoughThreads = 1 << 17;
  const auto root = static_cast<Index>(std::sqrt(static_cast<double>(in.rows)));
  const Index slice_rows = round_up(
      std::max(root, ceil_div(in.rows, ceil_div(kEnoughThreads, in.cols))), 4 * Index{kInFlight});
  const Index slices = ceil_div(in.rows, slice_rows);
  const Buffer<Total<T>> totals(scratch_pool(), (slices - 1) * in.cols);
  using Step = ColumnScanStep<T>;
  if (slices > 1)
    each_element<1>(slices - 1, in.cols, Step{out, in, slice_rows, totals.data(), false});
  each_element<1>(slices, in.cols, Step{out, in, slice_rows, totals.data(), true});
}

}  // namespace

void install_cumsum(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<cumsum_rows<T>>(kernels.cumsum_rows);
    bind<cumsum_cols<T>>(kernels.cumsum_cols);
  });
}

}  // namespace lumat::cuda
