// Attention and its gradient, a tile of scores at a time, as in FlashAttention. A block computes
// one tile of a result, so a head that is wider than a tile has its scores computed more than once.
#include "kernels/cuda/attention/single_query.cuh"
#include "kernels/cuda/attention/tensor_attention.h"
#include "kernels/cuda/normalize/exponentiate.cuh"

namespace lumat::cuda {
namespace {

// On a multiprocessor. That leaves a thread all the registers that it can have, so none spills.
[[maybe_unused]] constexpr int kLeastBlocks = 2;

// The tiles of a result, whose rows are those of the sequences and whose heads have `size` columns.
template <class T>
struct Tiling {
  static constexpr int kSide = Tile<T>::kSide;
  Sequences sequences;
  Index heads;
  Index size;

  struct Place {
    Index sequence;
    Index head;
    Index row;
    Index col;
  };

  LaunchShape launch_shape() const {
    return Tile<T>::launch_shape(sequences.block_count(kSide) * heads * ceil_div(size, kSide));
  }

  __device__ Place place(Index number) const {
    const Index across = ceil_div(size, kSide);
    const Sequences::Block block = sequences.block(number / across / heads, kSide);
    return {block.sequence, number / across % heads, block.first, number % across * kSide};
  }
};

// A tile of scores, and where it lies. It has a row for each query, or for each key.
template <class T, bool kRowsAreKeys = false>
struct ScoreTile {
  using Layout = Tile<T>;
  const Attention& attention;
  const Head& head;
  Index first_query;
  Index first_key;
  TileMask mask =
      TileMask::of(head.mask().block(first_query, first_key, Layout::kSide, Layout::kSide));

  __device__ static int query(int i, int j) {
    return kRowsAreKeys ? Layout::score_col(j) : Layout::row(i);
  }
  __device__ static int key(int i, int j) {
    return kRowsAreKeys ? Layout::row(i) : Layout::score_col(j);
  }
  __device__ bool sees(int i, int j) const { return mask.sees(query(i, j), key(i, j)); }

  // Turns q·k into scores. The options are worked out in shared memory, in loops that are not
  // unrolled, so that they take no registers from the usual case.
  __device__ void finish(Tile<T>& dots, T scale) const {
    Layout::for_each([&](int i, int j) { dots.values[i][j] = scaled(dots.values[i][j], scale); });
    if (!attention.has_bias()) return;
    change(dots, [&](T& score, int i, int j) {
      score += head.bias<T>(first_key - first_query + key(i, j) - query(i, j));
    });
  }

  __device__ void drop(Tile<T>& weights) const {
    if (!attention.has_dropout()) return;
    change(weights, [&](T& weight, int i, int j) {
      weight *=
          attention.dropout.factor(head.draws(first_query + query(i, j)), first_key + key(i, j),
                                   static_cast<T>(attention.dropout.gain));
    });
  }

 private:
  template <class Change>
  __device__ static void change(Tile<T>& tile, Change change_one) {
    const auto at = [](int i, int j) -> T& {
      return Layout::left()[Layout::row(i) * Layout::kStride + Layout::score_col(j)];
    };
    __syncthreads();
    Layout::for_each([&](int i, int j) { at(i, j) = tile.values[i][j]; });
    LUMAT_NO_UNROLL
    for (int n = 0; n < Layout::kRows * Layout::kWidth; ++n)
      change_one(at(n / Layout::kWidth, n % Layout::kWidth), n / Layout::kWidth,
                 n % Layout::kWidth);
    Layout::for_each([&](int i, int j) { tile.values[i][j] = at(i, j); });
  }
};

// A query's largest score so far, and this lane's part of the sum of exp(score - shift).
template <class T>
struct RunningSoftmax {
  using Layout = Tile<T>;
  T shift = -kLargest<T>;
  T sum = 0;

  // Turns a row of scores into weights, and corrects what earlier ones mixed.
  __device__ void update(T (&row)[Layout::kWidth], T (&mixed)[Layout::kWidth]) {
    T peak = shift;
    LUMAT_UNROLL
    for (const T score : row) peak = std::fmax(peak, score);
    peak = merge_lanes<Maximum<T>>(peak, kTileLanes);
    const T correction = std::exp(shift - peak);
    shift = peak;
    sum *= correction;
    LUMAT_UNROLL
    for (int j = 0; j < Layout::kWidth; ++j) {
      row[j] = std::exp(row[j] - shift);
      sum += row[j];
      mixed[j] *= correction;
    }
  }
};

template <class T>
__global__ void __launch_bounds__(kTileThreads, kLeastBlocks)
    attention_kernel(View out, Attention attention, Tiling<T> tiling, T scale) {
  using Layout = Tile<T>;
  const auto place = tiling.place(block_from_last());
  const Head head(attention, place.sequence, place.head);
  const KeyMask all = head.mask().block(place.row, 0, Layout::kSide, head.mask().keys);
  if (all.queries == 0) return;
  const In<T> q = head.in_queries<const T>(attention.q);

  Tile<T> mixture;
  RunningSoftmax<T> softmax[Layout::kRows];
  for (Index key = all.first_key(0); key < all.keys; key += Layout::kSide) {
    Tile<T> weights = score_tile(q, place.row, CachedRows<T>{attention, head, attention.k}, key);
    const ScoreTile<T> tile{attention, head, place.row, key};
    tile.finish(weights, scale);
    Layout::for_each([&](int i, int j) {
      if (!tile.sees(i, j)) weights.values[i][j] = -kInfinity<T>;
    });
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) softmax[i].update(weights.values[i], mixture.values[i]);
    tile.drop(weights);
    mix(mixture, weights, CachedRows<T>{attention, head, attention.v}, key, place.col, tile.mask);
  }

  const bool keeps = attention.shifts.data != nullptr && place.col == 0 && lane_in_group() == 0;
  const Out<T> shifts = keeps ? head.in_queries<T>(attention.shifts) : Out<T>{};
  const Out<T> factors = keeps ? head.in_queries<T>(attention.factors) : Out<T>{};
  LUMAT_UNROLL
  for (int i = 0; i < Layout::kRows; ++i) {
    const T factor = normalizing_factor(merge_lanes<Plus<T>>(softmax[i].sum, kTileLanes));
    for (T& value : mixture.values[i]) value *= factor;
    if (const Index query = place.row + Layout::row(i); query < shifts.rows) {
      shifts.at(query, 0) = softmax[i].shift;
      factors.at(query, 0) = factor;
    }
  }
  store_mixture(Layout::of(head.in_queries<T>(out), place.row, place.col), mixture);
}

template <class T>
void attention(View out, const Attention& attention) {
  if (attention.has_few_queries()) return attend_one_by_one<T>(out, attention);
  if (attention.q.dtype == DType::bfloat16) return attend_on_tensor_cores(out, attention);
  const Tiling<T> tiling{attention.queries, attention.heads, attention.value_size()};
  launch(attention_kernel<T>, tiling.launch_shape(), out, attention, tiling,
         static_cast<T>(attention.scale));
}

// Turns a tile of q·k into the weights, and the gradients of those into the scores'. `expected` has
// Σ weight·its gradient for each query, which is output·grad.
template <class T, bool kRowsAreKeys>
__device__ void differentiate(const ScoreTile<T, kRowsAreKeys>& tile, Tile<T>& scores,
                              Tile<T>& grads, const View& expected, T scale) {
  tile.finish(scores, scale);
  tile.drop(grads);
  const auto of_queries = [&](const View& numbers) {
    return tile.head.template in_queries<const T>(numbers).some_rows(tile.first_query, 0);
  };
  const In<T> shifts = of_queries(tile.attention.shifts);
  const In<T> factors = of_queries(tile.attention.factors);
  const In<T> means = of_queries(expected);
  Tile<T>::for_each([&](int i, int j) {
    const int row = tile.query(i, j) < tile.mask.queries ? tile.query(i, j) : 0;
    const T weight = std::exp(scores.values[i][j] - shifts.at(row, 0)) * factors.at(row, 0);
    const T grad = (grads.values[i][j] - means.at(row, 0)) * weight;
    scores.values[i][j] = tile.sees(i, j) ? weight : 0;
    grads.values[i][j] = tile.sees(i, j) ? grad : 0;
  });
}

// Adds the gradients of a tile of scores, which `mix` has left in shared memory, to the bias's. A
// thread sums a diagonal, and then the diagonals of one column of the bias.
template <class T>
__device__ void add_bias_grad(const View& of_bias, const ScoreTile<T>& tile) {
  using Layout = Tile<T>;
  constexpr int kDiagonals = 2 * Layout::kSide - 1;
  static_assert(kDiagonals <= kTileThreads);
  const int own = static_cast<int>(threadIdx.y) * kTileLanes + lane_in_group();
  const auto col_of = [&](int diagonal) {
    return tile.head.bias_col(tile.first_key - tile.first_query + diagonal - (Layout::kSide - 1));
  };
  T sum = 0;
  LUMAT_NO_UNROLL
  for (int query = 0; query < Layout::kSide; ++query) {
    const int key = query + own - (Layout::kSide - 1);
    if (key >= 0 && key < Layout::kSide) sum += Layout::left()[query * Layout::kStride + key];
  }
  __syncthreads();
  Layout::right()[own] = sum;
  __syncthreads();
  if (own >= kDiagonals || (own > 0 && col_of(own - 1) == col_of(own))) return;
  LUMAT_NO_UNROLL
  for (int next = own + 1; next < kDiagonals && col_of(next) == col_of(own); ++next)
    sum += Layout::right()[next];
  tile.head.template bias_grad<T>(of_bias, tile.first_query)[col_of(own)] += sum;
}

// A group takes a query and a head.
template <class T, class Stored>
__global__ void __launch_bounds__(kBlockThreads)
    expected_grad_kernel(Out<T> expected, In<T> output, In<Stored> grad) {
  const bool exists = group_number() < expected.size();
  const Index size = output.cols / expected.cols;
  const Index row = group_number() / expected.cols;
  const Index head = group_number() % expected.cols;
  T sum = 0;
  for (Index j = lane_in_group(); exists && j < size; j += group_size()) {
    sum += output.at(row, head * size + j) * convert_element<T>(grad.at(row, head * size + j));
  }
  sum = merge_lanes<Plus<T>>(sum, group_size());
  if (exists && lane_in_group() == 0) expected.at(row, head) = sum;
}

template <class T>
__global__ void __launch_bounds__(kTileThreads, kLeastBlocks)
    query_grad_kernel(AttentionGrad grad, Attention attention, Tiling<T> tiling, View expected,
                      T scale) {
  using Layout = Tile<T>;
  const auto place = tiling.place(block_from_last());
  const Head head(attention, place.sequence, place.head);
  const KeyMask all = head.mask().block(place.row, 0, Layout::kSide, head.mask().keys);
  if (all.queries == 0) return;
  const In<T> q = head.in_queries<const T>(attention.q);
  const PlainRows<T> k{head.in_keys<const T>(attention.k)};
  const PlainRows<T> v{head.in_keys<const T>(attention.v)};
  const In<T> of_output = head.in_queries<const T>(grad.of_output);

  Tile<T> of_q;
  for (Index key = all.first_key(0); key < all.keys; key += Layout::kSide) {
    Tile<T> scores = score_tile(q, place.row, k, key);
    Tile<T> of_scores = score_tile(of_output, place.row, v, key);
    const ScoreTile<T> tile{attention, head, place.row, key};
    differentiate(tile, scores, of_scores, expected, scale);
    mix(of_q, of_scores, k, key, place.col, tile.mask);
    if (attention.has_bias() && place.col == 0) add_bias_grad(grad.of_bias, tile);
  }
  store_mixture(Layout::of(head.in_queries<T>(grad.of_q), place.row, place.col), of_q, scale);
}

// Here the scores have a row for each key. A block goes through all query heads that share its
// keys, so no two add to the same gradient.
template <class T>
__global__ void __launch_bounds__(kTileThreads, kLeastBlocks)
    key_grad_kernel(AttentionGrad grad, Attention attention, Tiling<T> tiling, View expected,
                    T scale) {
  using Layout = Tile<T>;
  const auto place = tiling.place(blockIdx.x);
  const Index first_head = place.head * attention.group();
  const Head shared(attention, place.sequence, first_head);
  const KeyMask all = shared.mask();
  if (place.row >= all.keys) return;
  const In<T> k = shared.in_keys<const T>(attention.k);
  const In<T> v = shared.in_keys<const T>(attention.v);

  Tile<T> of_k;
  Tile<T> of_v;
  for (Index number = first_head; number < first_head + attention.group(); ++number) {
    const Head head(attention, place.sequence, number);
    const PlainRows<T> q{head.in_queries<const T>(attention.q)};
    const PlainRows<T> of_output{head.in_queries<const T>(grad.of_output)};
    const Index end = all.end_of_queries(place.row + Layout::kSide - 1);
    for (Index query = all.first_query(place.row); query < end; query += Layout::kSide) {
      Tile<T> weights = score_tile(k, place.row, q, query);
      Tile<T> of_scores = score_tile(v, place.row, of_output, query);
      const ScoreTile<T, true> tile{attention, head, query, place.row};
      differentiate(tile, weights, of_scores, expected, scale);
      tile.drop(weights);
      const TileMask whole{tile.mask.keys, tile.mask.queries};
      mix(of_v, weights, of_output, query, place.col, whole);
      mix(of_k, of_scores, q, query, place.col, whole);
    }
  }
  store_mixture(Layout::of(shared.in_keys<T>(grad.of_k), place.row, place.col), of_k, scale);
  store_mixture(Layout::of(shared.in_keys<T>(grad.of_v), place.row, place.col), of_v);
}

template <class T>
void attention_grad(const AttentionGrad& grad, const Attention& attention) {
  const Index rows = attention.q.rows;
  const Index heads = attention.heads;
  const Buffer<T> buffer(scratch_pool(), rows * heads);
  const View expected{buffer.data(), rows, heads, heads, kDTypeOf<T>};
  const int lanes = power_of_two_for(attention.value_size() / 4, 1, kWarp);
  const LaunchShape groups = groups_of(lanes, rows * heads);
  if (attention.q.dtype == DType::bfloat16) {
    launch(expected_grad_kernel<float, BFloat16>, groups, Out<float>(expected),
           In<float>(grad.output), In<BFloat16>(grad.of_output));
    return attention_grad_on_tensor_cores(grad, attention, expected);
  }
  launch(expected_grad_kernel<T, T>, groups, Out<T>(expected), In<T>(grad.output),
         In<T>(grad.of_output));

  const auto scale = static_cast<T>(attention.scale);
  const Tiling<T> of_q{attention.queries, heads, attention.key_size()};
  launch(query_grad_kernel<T>, of_q.launch_shape(), grad, attention, of_q, expected, scale);
  const Tiling<T> of_keys{attention.keys, attention.kv_heads,
                          std::max(attention.key_size(), attention.value_size())};
  launch(key_grad_kernel<T>, of_keys.launch_shape(), grad, attention, of_keys, expected, scale);
}

}  // namespace

void install_attention(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<attention<T>>(kernels.attention);
    bind<attention_grad<T>>(kernels.attention_grad);
  });
}

}  // namespace lumat::cuda
