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

// A query's largest score so far, and this lane's part of the sum of exp(score - shift).
template <class T>
struct RunningSoftmax {
  using Layout = Tile<T>;
  T shift = -kLargest<T>;
  T sum = 0;

  // Turns a row of q·k into weights, of which `seen` count, and corrects what earlier ones mixed.
  __device__ void update(T (&row)[Layout::kWidth], T (&mixed)[Layout::kWidth], int seen, T scale) {
    T peak = shift;
    LUMAT_UNROLL
    for (int j = 0; j < Layout::kWidth; ++j) {
      row[j] = Layout::score_col(j) < seen ? scaled(row[j], scale) : -kInfinity<T>;
      peak = std::fmax(peak, row[j]);
    }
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
  const In<T> k = head.in_keys<const T>(attention.k);
  const In<T> v = head.in_keys<const T>(attention.v);

  Tile<T> mixture;
  RunningSoftmax<T> softmax[Layout::kRows];
  for (Index key = 0; key < all.keys; key += Layout::kSide) {
    const KeyMask mask = all.block(0, key, Layout::kSide, Layout::kSide);
    Tile<T> weights = score_tile(q, place.row, k, key);
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) {
      const int seen = static_cast<int>(mask.keys_seen_by(Layout::row(i)));
      softmax[i].update(weights.values[i], mixture.values[i], seen, scale);
    }
    mix(mixture, weights, Layout::of(v, key, place.col), mask);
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

// A head's numbers for each query. `expected` is Σ weight·its gradient, which is output·grad.
template <class T>
struct SoftmaxOfQueries {
  In<T> shifts;
  In<T> factors;
  In<T> expected;
  T scale;

  __device__ SoftmaxOfQueries(const Attention& attention, const Head& head, View expected, T scale)
      : shifts(head.in_queries<const T>(attention.shifts)),
        factors(head.in_queries<const T>(attention.factors)),
        expected(head.in_queries<const T>(expected)),
        scale(scale) {}

  // Turns q·k into its weight, and the gradient of that weight into the gradient of q·k.
  __device__ void differentiate(T& score, T& grad, Index query) const {
    const Index row = query < shifts.rows ? query : 0;
    score = std::exp(scaled(score, scale) - shifts.at(row, 0)) * factors.at(row, 0);
    grad = (grad - expected.at(row, 0)) * scale * score;
  }
};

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
  const In<T> k = head.in_keys<const T>(attention.k);
  const In<T> v = head.in_keys<const T>(attention.v);
  const In<T> of_output = head.in_queries<const T>(grad.of_output);
  const SoftmaxOfQueries<T> softmax(attention, head, expected, scale);

  Tile<T> of_q;
  for (Index key = 0; key < all.keys; key += Layout::kSide) {
    Tile<T> scores = score_tile(q, place.row, k, key);
    Tile<T> of_scores = score_tile(of_output, place.row, v, key);
    Layout::for_each([&](int i, int j) {
      softmax.differentiate(scores.values[i][j], of_scores.values[i][j],
                            place.row + Layout::row(i));
    });
    mix(of_q, of_scores, Layout::of(k, key, place.col),
        all.block(0, key, Layout::kSide, Layout::kSide));
  }
  store_mixture(Layout::of(head.in_queries<T>(grad.of_q), place.row, place.col), of_q);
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
    const In<T> q = head.in_queries<const T>(attention.q);
    const In<T> of_output = head.in_queries<const T>(grad.of_output);
    const SoftmaxOfQueries<T> softmax(attention, head, expected, scale);
    for (Index query = all.first_query_seeing(place.row); query < all.queries;
         query += Layout::kSide) {
      const KeyMask mask = all.block(query, place.row, Layout::kSide, Layout::kSide);
      Tile<T> weights = score_tile(k, place.row, q, query);
      Tile<T> of_scores = score_tile(v, place.row, of_output, query);
      Layout::for_each([&](int i, int j) {
        const int col = Layout::score_col(j);
        softmax.differentiate(weights.values[i][j], of_scores.values[i][j], query + col);
        if (Layout::row(i) >= static_cast<int>(mask.keys_seen_by(col))) {
          weights.values[i][j] = of_scores.values[i][j] = 0;
        }
      });
      const KeyMask whole{mask.keys, mask.queries, mask.queries};
      mix(of_v, weights, Layout::of(of_output, query, place.col), whole);
      mix(of_k, of_scores, Layout::of(q, query, place.col), whole);
    }
  }
  store_mixture(Layout::of(shared.in_keys<T>(grad.of_k), place.row, place.col), of_k);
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
