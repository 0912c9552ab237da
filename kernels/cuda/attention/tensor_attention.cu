// The methods of attention.cu, with both products and their gradients on tensor cores.
// A block takes 64 rows of a whole head, which has at most kWidth columns.
#include "kernels/cuda/attention/tensor_attention.h"
#include "kernels/cuda/attention/tensor_tile.cuh"
#include "kernels/cuda/normalize/exponentiate.cuh"

namespace lumat::cuda {
namespace tensor {
namespace {

// The block's sequence, head and first row.
struct Place {
  Sequences::Block block;
  Index head;

  __device__ Place(const Sequences& sequences, Index heads, Index number)
      : block(sequences.block(number / heads, kSide)), head(number % heads) {}
};

template <class Shared>
LaunchShape blocks_over(const Sequences& sequences, Index heads) {
  return {sequences.block_count(kSide) * heads, kWarp, kWarps, sizeof(Shared)};
}

__device__ BFloat16 rounded(float x) { return {__bfloat16_as_ushort(__float2bfloat16_rn(x))}; }

template <int kWidth>
struct ForwardShared {
  Rows<kWidth> q, k, v;
  SharedTile<float, kSide> scores;
  Weights weights;
  Places::Numbers numbers;
};

// Two neighbouring lanes share a query, and take packs of its scores in turn.
struct RunningSoftmax {
  static constexpr int kPack = 4;
  static constexpr int kPacks = kSide / kPack / 2;
  float shift = -kLargest<float>;
  float sum = 0;

  __device__ static int col(int pack) { return (2 * pack + lane() % 2) * kPack; }

  // Turns a row of q·k into weights. Returns the factor for what earlier ones mixed.
  __device__ float update(const float* scores, BFloat16* weights, TileMask mask, float scale) {
    const int first = mask.first_key(lane() / 2);
    const int end = mask.end_of_keys(lane() / 2);
    Pack<float, kPack> own[kPacks];
    float peak = shift;
    LUMAT_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      own[k] = Pack<float, kPack>::load(scores + col(k));
      LUMAT_UNROLL
      for (int j = 0; j < kPack; ++j) {
        float& value = own[k].values[j];
        value = col(k) + j >= first && col(k) + j < end ? scaled(value, scale) : -kInfinity<float>;
        peak = std::fmax(peak, value);
      }
    }
    peak = merge_lanes<Maximum<float>>(peak, 2);
    const float correction = __expf(shift - peak);
    shift = peak;
    sum *= correction;
    LUMAT_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      Pack<BFloat16, kPack> pack;
      LUMAT_UNROLL
      for (int j = 0; j < kPack; ++j) {
        pack.values[j] = rounded(__expf(own[k].values[j] - shift));
        sum += to_float(pack.values[j]);  // so that the weights that are used add up to 1
      }
      pack.store(weights + col(k));
    }
    return correction;
  }

  __device__ static void drop(BFloat16* weights, const Dropout& dropout, Dropout::Draws draws,
                              Index key) {
    LUMAT_NO_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      auto pack = Pack<BFloat16, kPack>::load(weights + col(k));
      LUMAT_UNROLL
      for (int j = 0; j < kPack; ++j) {
        const float factor =
            dropout.factor(draws, key + col(k) + j, static_cast<float>(dropout.gain));
        pack.values[j] = rounded(to_float(pack.values[j]) * factor);
      }
      pack.store(weights + col(k));
    }
  }
};

template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    attention_kernel(View out, Attention attention, float scale) {
  auto& shared = *shared_array<ForwardShared<kWidth>>();
  const Place place(attention.queries, attention.heads, block_from_last());
  const Head head(attention, place.block.sequence, place.head);
  const KeyMask all = head.mask().block(place.block.first, 0, kSide, head.mask().keys);
  if (all.queries == 0) return;
  const In<BFloat16> k = head.in_keys<const BFloat16>(attention.k);
  const In<BFloat16> v = head.in_keys<const BFloat16>(attention.v);
  stage(shared.q, head.in_queries<const BFloat16>(attention.q), place.block.first);

  const Places places(shared.numbers);
  const int own_row = first_own_row() + lane() / 2;
  Mixture<kWidth> mixture(places, v.cols);
  RunningSoftmax softmax;
  for (Index key = all.first_key(0); key < all.keys; key += kSide) {
    __syncthreads();
    stage(shared.k, k, key);
    stage(shared.v, v, key);
    __syncthreads();
    const TileMask mask = TileMask::of(all.block(first_own_row(), key, kFragment, kSide));
    if (mask.hides_all()) continue;
    Sums scores[kSide / kFragment];
    score(scores, shared.q, shared.k, 0, static_cast<int>(k.cols));
    LUMAT_UNROLL
    for (int j = 0; j < kSide / kFragment; ++j) {
      wmma::store_matrix_sync(&shared.scores.values[first_own_row()][j * kFragment], scores[j],
                              shared.scores.kStride, wmma::mem_row_major);
    }
    __syncwarp();
    mixture.scale_rows(
        softmax.update(shared.scores.values[own_row], shared.weights.values[own_row], mask, scale));
    if (attention.has_dropout()) {
      softmax.drop(shared.weights.values[own_row], attention.dropout,
                   head.draws(place.block.first + own_row), key);
    }
    __syncwarp();
    mixture.add(shared.weights, shared.v, mask);
  }

  const float factor = normalizing_factor(merge_lanes<Plus<float>>(softmax.sum, 2));
  mixture.scale_rows(factor);
  mixture.store(head.in_queries<float>(out), place.block.first);
  if (attention.shifts.data != nullptr && own_row < all.queries && lane() % 2 == 0) {
    head.in_queries<float>(attention.shifts).at(place.block.first + own_row, 0) = softmax.shift;
    head.in_queries<float>(attention.factors).at(place.block.first + own_row, 0) = factor;
  }
}

// A tile's queries and keys, as both kernels of the backward pass hold them.
template <int kWidth>
struct BackwardShared {
  struct alignas(16) Softmax {
    float shift;
    float factor;
    float expected;
  };

  Rows<kWidth> q, of_output, k, v;
  Weights weights, of_scores;
  Softmax softmax[kSide];
  Dropout::Draws draws[kSide];
  Places::Numbers numbers;

  __device__ void stage_queries(const AttentionGrad& grad, const Attention& attention,
                                const View& expected, const Head& head, Index first) {
    stage(q, head.in_queries<const BFloat16>(attention.q), first);
    stage(of_output, head.in_queries<const BFloat16>(grad.of_output), first);
    if (thread_in_block() >= kSide) return;
    const Index query = first + thread_in_block();
    const auto of_query = [&](const View& numbers) {
      return query < head.mask().queries ? head.in_queries<const float>(numbers).at(query, 0) : 0;
    };
    softmax[thread_in_block()] = {of_query(attention.shifts), of_query(attention.factors),
                                  of_query(expected)};
    if (kWidth <= 64 && attention.has_dropout()) draws[thread_in_block()] = head.draws(query);
  }

  __device__ void stage_keys(const Attention& attention, const Head& head, Index first) {
    stage(k, head.in_keys<const BFloat16>(attention.k), first);
    stage(v, head.in_keys<const BFloat16>(attention.v), first);
  }

  // Fills the warp's rows of `of_scores`, and if they are keys, of `weights` too.
  template <bool kRowsAreKeys>
  __device__ void differentiate(const Attention& attention, const Places& places, TileMask mask,
                                Index first_key, float scale) {
    constexpr int kCount = kRowsAreKeys && kWidth > 64 ? 1 : 2;  // as the registers allow
    const auto gain = static_cast<float>(attention.dropout.gain);
    LUMAT_NO_UNROLL
    for (int first = 0; first < kSide; first += kCount * kFragment) {
      Sums scores[kCount];
      Sums of_weights[kCount];
      score(scores, kRowsAreKeys ? k : q, kRowsAreKeys ? q : k, first,
            static_cast<int>(attention.key_size()));
      score(of_weights, kRowsAreKeys ? v : of_output, kRowsAreKeys ? of_output : v, first,
            static_cast<int>(attention.value_size()));
      LUMAT_UNROLL
      for (int j = 0; j < kCount; ++j) {
        places.for_each([&](int e, int own_row, int offset) {
          const int row = first_own_row() + own_row;
          const int col = first + j * kFragment + offset;
          const int query = kRowsAreKeys ? col : row;
          const int key = kRowsAreKeys ? row : col;
          const bool is_seen = mask.sees(query, key);
          const Softmax of = softmax[query];
          const float weight = __expf(scaled(scores[j].x[e], scale) - of.shift) * of.factor;
          const float kept = kWidth <= 64 && attention.has_dropout()
                                 ? attention.dropout.factor(draws[query], first_key + key, gain)
                                 : 1;
          const float of_score = (of_weights[j].x[e] * kept - of.expected) * scale * weight;
          of_scores.values[row][col] = rounded(is_seen ? of_score : 0);
          if (kRowsAreKeys) weights.values[row][col] = rounded(is_seen ? weight * kept : 0);
        });
      }
    }
    __syncwarp();
  }
};

template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    query_grad_kernel(AttentionGrad grad, Attention attention, View expected, float scale) {
  auto& shared = *shared_array<BackwardShared<kWidth>>();
  const Place place(attention.queries, attention.heads, block_from_last());
  const Head head(attention, place.block.sequence, place.head);
  const KeyMask all = head.mask().block(place.block.first, 0, kSide, head.mask().keys);
  if (all.queries == 0) return;
  shared.stage_queries(grad, attention, expected, head, place.block.first);

  const Places places(shared.numbers);
  Mixture<kWidth> of_q(places, attention.key_size());
  for (Index key = all.first_key(0); key < all.keys; key += kSide) {
    __syncthreads();
    shared.stage_keys(attention, head, key);
    __syncthreads();
    const TileMask mask = TileMask::of(all.block(first_own_row(), key, kFragment, kSide));
    if (mask.hides_all()) continue;
    shared.template differentiate<false>(attention, places,
                                         TileMask::of(all.block(0, key, kSide, kSide)), key, scale);
    of_q.add(shared.of_scores, shared.k, mask);
  }
  of_q.store(head.in_queries<float>(grad.of_q), place.block.first);
}

// A block goes through all query heads that share its keys, so no two add to the same gradient.
template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    key_grad_kernel(AttentionGrad grad, Attention attention, View expected, float scale) {
  auto& shared = *shared_array<BackwardShared<kWidth>>();
  const Place place(attention.keys, attention.kv_heads, blockIdx.x);
  const Index first_key = place.block.first;
  const Index first_head = place.head * attention.group();
  const Head of_keys(attention, place.block.sequence, first_head);
  const KeyMask all = of_keys.mask();
  if (first_key >= all.keys) return;
  shared.stage_keys(attention, of_keys, first_key);

  const Places places(shared.numbers);
  Mixture<kWidth> of_k(places, attention.key_size());
  Mixture<kWidth> of_v(places, attention.value_size());
  for (Index number = first_head; number < first_head + attention.group(); ++number) {
    const Head head(attention, place.block.sequence, number);
    const Index end = all.end_of_queries(first_key + kSide - 1);
    for (Index query = all.first_query(first_key); query < end; query += kSide) {
      __syncthreads();
      shared.stage_queries(grad, attention, expected, head, query);
      __syncthreads();
      const TileMask mask = TileMask::of(all.block(query, first_key, kSide, kSide));
      if (first_own_row() >= mask.keys) continue;
      shared.template differentiate<true>(attention, places, mask, first_key, scale);
      of_v.add(shared.weights, shared.of_output, mask.queries);
      of_k.add(shared.of_scores, shared.q, mask.queries);
    }
  }
  of_k.store(of_keys.in_keys<float>(grad.of_k), first_key);
  of_v.store(of_keys.in_keys<float>(grad.of_v), first_key);
}

// Narrow heads take half the registers and shared memory, so that more blocks run at once.
template <class Launch>
void with_width(const Attention& attention, Launch launch_for) {
  std::max(attention.key_size(), attention.value_size()) <= 64
      ? launch_for.template operator()<64>()
      : launch_for.template operator()<128>();
}

}  // namespace
}  // namespace tensor

void attend_on_tensor_cores(View out, const Attention& attention) {
  tensor::with_width(attention, [&]<int kWidth>() {
    launch(tensor::attention_kernel<kWidth>,
           tensor::blocks_over<tensor::ForwardShared<kWidth>>(attention.queries, attention.heads),
           out, attention, static_cast<float>(attention.scale));
  });
}

void attention_grad_on_tensor_cores(const AttentionGrad& grad, const Attention& attention,
                                    View expected) {
  const auto scale = static_cast<float>(attention.scale);
  tensor::with_width(attention, [&]<int kWidth>() {
    const auto blocks = tensor::blocks_over<tensor::BackwardShared<kWidth>>;
    launch(tensor::query_grad_kernel<kWidth>, blocks(attention.queries, attention.heads), grad,
           attention, expected, scale);
    launch(tensor::key_grad_kernel<kWidth>, blocks(attention.keys, attention.kv_heads), grad,
           attention, expected, scale);
  });
}

}  // namespace lumat::cuda
