// Attention for a few queries. So that a long cache is read by many blocks, each takes one tile of
// keys for one query and head. A second kernel merges what they found.
#pragma once

#include "kernels/cuda/attention/attention_tile.cuh"
#include "kernels/cuda/reduce/rows.cuh"

namespace lumat::cuda {

// What some keys give one element of the result, with weights of exp(score - shift).
template <class T>
struct PartialMixture {
  using State = PartialMixture;
  T shift;
  T weights;
  T mixed;

  __device__ static State identity() { return {-kLargest<T>, 0, 0}; }
  __device__ static State merge(State a, State b) {
    const State high = a.shift < b.shift ? b : a;
    const State low = a.shift < b.shift ? a : b;
    const T weight = std::exp(low.shift - high.shift);
    return {high.shift, high.weights + weight * low.weights, high.mixed + weight * low.mixed};
  }
};

// `partials` is queries.longest × the columns of the result × the tiles of keys.
template <class T>
__global__ void __launch_bounds__(kTileThreads, 4)
    attend_to_tile_kernel(Attention attention, PartialMixture<T>* partials, Index tiles, T scale) {
  using Layout = Tile<T>;
  const Index number = blockIdx.x % attention.heads;
  const Index query = blockIdx.x / attention.heads % attention.queries.longest;
  const Index tile = blockIdx.x / attention.heads / attention.queries.longest;
  const Sequences::Block block = attention.keys.block(tile, Layout::kSide);
  const Head head(attention, block.sequence, number);
  const TileMask mask = TileMask::of(head.mask().block(query, block.first, 1, Layout::kSide));
  if (mask.hides_all()) return;
  const Index first = block.first + mask.first_key(0);
  const int keys = mask.keys - mask.first_key(0);
  const T* q = head.in_queries<const T>(attention.q).row(query);
  const CachedRows<T> k{attention, head, attention.k};
  const CachedRows<T> v{attention, head, attention.v};
  // First a key, and then a column of the values.
  const int own = static_cast<int>(threadIdx.y) * kTileLanes + lane_in_group();
  T* scores = Layout::left();
  T* weights = scores + Layout::kSide;

  T score = 0;
  for (Index col = 0; col < k.cols(); col += Layout::kSide) {
    __syncthreads();
    k.stage(first, col);
    __syncthreads();
    for (int j = 0; own < keys && j < Layout::kSide && col + j < k.cols(); ++j) {
      score += q[col + j] * Layout::right()[own * Layout::kStride + j];
    }
  }
  score *= scale;
  if (attention.has_bias()) score += head.bias<T>(first + own - query);
  if (own < keys) scores[own] = score;
  __syncthreads();
  T shift = -kLargest<T>;
  for (int key = 0; key < keys; ++key) shift = std::fmax(shift, scores[key]);
  if (own < keys) weights[own] = std::exp(scores[own] - shift);

  for (Index col = 0; col < v.cols(); col += Layout::kSide) {
    __syncthreads();
    v.stage(first, col);
    __syncthreads();
    if (own >= Layout::kSide || col + own >= v.cols()) continue;
    PartialMixture<T> partial{shift, 0, 0};
    for (int key = 0; key < keys; ++key) {
      partial.weights += weights[key];
      partial.mixed += weights[key] * Layout::right()[key * Layout::kStride + own];
    }
    partials[((query * attention.heads + number) * v.cols() + col + own) * tiles + tile] = partial;
  }
}

// A group takes an element of the result.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    merge_tiles_kernel(Out<T> out, Attention attention, const PartialMixture<T>* partials,
                       Index tiles) {
  const bool exists = group_number() < out.size();
  const Index row = exists ? group_number() / out.cols : 0;
  const Index col = group_number() % out.cols;
  const Index sequence = attention.queries.of_row(row);
  const Index query = row - attention.queries.start(sequence);
  const KeyMask mask = Head(attention, sequence, 0).mask();
  const Index skipped = mask.first_key(query) / Tile<T>::kSide;
  const PartialMixture<T> whole =
      merge_states<PartialMixture<T>>(partials + (query * out.cols + col) * tiles + skipped +
                                          attention.keys.first_block(sequence, Tile<T>::kSide),
                                      ceil_div(mask.end_of_keys(query), Tile<T>::kSide) - skipped);
  if (exists && lane_in_group() == 0) {
    out.at(row, col) = whole.mixed * normalizing_factor(whole.weights);
  }
}

template <class T>
void attend_one_by_one(Out<T> out, const Attention& attention) {
  const Index tiles = attention.keys.block_count(Tile<T>::kSide);
  const Index queries = attention.queries.longest;
  const Buffer<PartialMixture<T>> partials(scratch_pool(), queries * out.cols * tiles);
  launch(attend_to_tile_kernel<T>, Tile<T>::launch_shape(tiles * queries * attention.heads),
         attention, partials.data(), tiles, static_cast<T>(attention.scale));
  const int lanes = power_of_two_for(ceil_div(attention.keys.longest, Tile<T>::kSide), 1, kWarp);
  launch(merge_tiles_kernel<T>, groups_of(lanes, out.size()), out, attention, partials.data(),
         tiles);
}

}  // namespace lumat::cuda
