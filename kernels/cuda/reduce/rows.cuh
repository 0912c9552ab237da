// Reductions along rows. A group takes a row, or one segment of it if the rows are few and long;
// a second kernel then merges the segments in a fixed order.
#pragma once

#include "kernels/common/reduce/reducers.h"
#include "kernels/cuda/reduce/segments.cuh"
#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {

inline constexpr int kPacksInFlight = 4;

inline RowSplit split_rows(Index rows, Index cols) {
  constexpr Index kShortest = 8192;
  // Bounds the rounding that gathers in one thread.
  constexpr Index kLongest = 1 << 17;
  const Index wanted = rows < kEnoughBlocks / 2 ? ceil_div(kEnoughBlocks, rows) : 1;
  const Index even_length = round_up(ceil_div(cols, wanted), kShortest / 2);
  const Index length = std::min(cols, std::clamp(even_length, kShortest, kLongest));
  return {rows, cols, ceil_div(cols, length), static_cast<int>(length)};
}

// The state of this thread's part of a segment.
template <class Reducer, class T>
__device__ typename Reducer::State reduce_own_part(In<T> in, Segment segment) {
  constexpr int kWidth = kFullWidth<T>;
  using Wide = Pack<T, kWidth>;
  const T* start = in.row(segment.row) + segment.first;
  const RowLayout<T, kWidth> layout(start, segment.count);
  const int lanes = group_size();

  auto state = Reducer::identity();
  int pack = lane_in_group();
  // Guards between the loads would keep the compiler from issuing them together.
  const auto add_packs = [&]<int kCount>() {
    for (; pack + (kCount - 1) * lanes < layout.packs; pack += kCount * lanes) {
      T batch[kCount * kWidth];
      LUMAT_UNROLL
      for (int k = 0; k < kCount; ++k) {
        Wide::load(start + layout.pack_column(pack + k * lanes)).copy_to(batch + k * kWidth);
      }
      Reducer::add(state, batch, [&](int i) {
        return segment.first + layout.pack_column(pack + i / kWidth * lanes) + i % kWidth;
      });
    }
  };
  add_packs.template operator()<kPacksInFlight>();
  add_packs.template operator()<2>();
  add_packs.template operator()<1>();
  for (int edge = lane_in_group(); edge < layout.edges; edge += lanes) {
    const T element[] = {start[layout.edge_column(edge)]};
    Reducer::add(state, element, [&](int) { return segment.first + layout.edge_column(edge); });
  }
  return state;
}

// Left to choose how many blocks share a multiprocessor, the compiler spills registers for double.
template <class Reducer, class T, class Sink>
__global__ void __launch_bounds__(kBlockThreads, sizeof(T) == 4 ? 4 : 2)
    reduce_segments_kernel(In<T> in, RowSplit split, typename Reducer::State* partials, Sink sink) {
  const Segment segment = split.of_this_group();
  finish_segment<Reducer>(segment, reduce_own_part<Reducer>(in, segment), partials, sink);
}

// The merge of the first `count` states, in every thread of the group.
template <class Reducer>
__device__ typename Reducer::State merge_states(const typename Reducer::State* states,
                                                Index count) {
  auto state = Reducer::identity();
  for (Index k = lane_in_group(); k < count; k += group_size()) {
    state = Reducer::merge(state, states[k]);
  }
  return merge_group<Reducer>(state);
}

template <class Reducer, class Sink>
__global__ void __launch_bounds__(kBlockThreads)
    merge_segments_kernel(RowSplit split, const typename Reducer::State* partials, Sink sink) {
  const bool has_row = group_number() < split.rows;
  const Index row = has_row ? group_number() : 0;
  const auto state = merge_states<Reducer>(partials + row * split.segments, split.segments);
  if (has_row && lane_in_group() == 0) sink.put(row, 0, state);
}

template <class T>
LaunchShape groups_for_segments(RowSplit split) {
  const Index per_thread = Index{kPacksInFlight} * kFullWidth<T>;
  const int lanes = power_of_two_for(ceil_div(split.length, per_thread), 1, kBlockThreads);
  return groups_of(lanes, split.rows * split.segments);
}

template <class Reducer, class T, class Sink>
void reduce_segments(In<T> in, RowSplit split, typename Reducer::State* partials, Sink sink) {
  launch(reduce_segments_kernel<Reducer, T, Sink>, groups_for_segments<T>(split), in, split,
         partials, sink);
}

// `kernel` takes what reduce_segments_kernel does, with `source` in place of the matrix.
template <class Reducer, class T, class Kernel, class Source, class Sink>
void reduce_each_row_with(Kernel kernel, const Source& source, Sink sink) {
  const RowSplit split = split_rows(source.rows, source.cols);
  const Buffer<typename Reducer::State> partials(
      scratch_pool(), split.segments > 1 ? split.rows * split.segments : 0);
  launch(kernel, groups_for_segments<T>(split), source, split, partials.data(), sink);
  if (split.segments == 1) return;
  const int lanes = power_of_two_for(split.segments, 1, kBlockThreads);
  launch(merge_segments_kernel<Reducer, Sink>, groups_of(lanes, split.rows), split, partials.data(),
         sink);
}

template <class Reducer, class T, class Sink>
void reduce_each_row(In<T> in, Sink sink) {
  reduce_each_row_with<Reducer, T>(reduce_segments_kernel<Reducer, T, Sink>, in, sink);
}

}  // namespace lumat::cuda
