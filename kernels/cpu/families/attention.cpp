// Attention and its gradient, a block of scores at a time, as in FlashAttention. The forward pass
// updates its softmax with each block of keys, and the backward pass computes the weights again.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/families/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/helpers/attention_block-inl.h"
#include "kernels/cpu/helpers/single_query-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Roughly the work of the forward pass, in elements.
inline double cost_of(const Attention& attention) {
  return static_cast<double>(attention.q.rows * attention.q.cols) *
         static_cast<double>(attention.keys.longest);
}

template <class T>
HWY_NOINLINE void scale_row(T* row, Index count, T factor) {
  fill_row(row, count, [&](auto at) LUMAT_INLINE { return at(row) * Vec<T>(factor); });
}

// (scale·rows)ᵀ as panels.
template <class T>
Panels<T> pack_transposed(T* room, In<T> rows, double scale) {
  const Panels<T> panels = pack_panels(room, Factor<T>::of(rows, true));
  if (scale != 1) {
    scale_row(room, round_up(rows.rows, kPanelWidth<T>) * rows.cols, static_cast<T>(scale));
  }
  return panels;
}

// For each query of a block: its largest score so far, and the sum of exp(score - shift).
template <class T>
struct RunningSoftmax {
  T shifts[kQueryBlock];
  T sums[kQueryBlock] = {};
  T corrections[kQueryBlock];  // what the last update multiplied the earlier weights by

  RunningSoftmax() { std::fill_n(shifts, kQueryBlock, -kLargest<T>); }

  // Takes in a block of scores, and turns them into exp(score - shift).
  HWY_NOINLINE void update(T* scores, KeyMask mask) {
    for (Index query = 0; query < mask.queries; query += kLanes<T>) {
      const Index keys = mask_scores(scores, query, mask, -kInfinity<T>);
      const auto at = [&](Index key) { return scores + key * kScoreStride<T> + query; };
      const Vec<T> old_shift = load(shifts + query);
      Vec<T> shift = old_shift;
      for (Index key = 0; key < keys; key += 2) {
        const T* next = at(std::min(key + 1, keys - 1));
        shift = max_of_numbers(shift, max_of_numbers(load(at(key)), load(next)));
      }
      Vec<T> sum(0);
#pragma GCC unroll 2
      for (Index key = 0; key < keys; ++key) {
        const Vec<T> weight = math::exp_of_nonpositive(load(at(key)) - shift);
        store(weight, at(key));
        sum = sum + weight;
      }
      const Vec<T> correction = math::exp_of_nonpositive(old_shift - shift);
      store(shift, shifts + query);
      store(mul_add(load(sums + query), correction, sum), sums + query);
      store(correction, corrections + query);
    }
  }
};

// The results of a block of queries.
template <class T>
void attend(View result, const Attention& attention, const Head& head, Index first, T* scratch) {
  const KeyMask all = head.mask().block(first, 0, kQueryBlock, head.mask().keys);
  if (all.queries == 0) return;
  const In<T> q = head.in_queries<const T>(attention.q).some_rows(first, all.queries);
  const In<T> k = head.in_keys<const T>(attention.k);
  const In<T> v = head.in_keys<const T>(attention.v);
  const Out<T> out = head.in_queries<T>(result).some_rows(first, all.queries);
  T* scores = scratch;
  T* packed_values = scores + kScoresSize<T>;
  const Panels<T> queries =
      pack_transposed(packed_values + packed_size<T>(v.cols), q, attention.scale);

  RunningSoftmax<T> softmax;
  // Without any key, the first round still writes zeros.
  for (Index key = 0; key == 0 || key < all.keys; key += kKeyBlock) {
    const KeyMask mask = all.block(0, key, kQueryBlock, kKeyBlock);
    const In<T> values = v.some_rows(key, mask.keys);
    score_block(scores, k.some_rows(key, mask.keys), queries, mask, values);
    softmax.update(scores, mask);
    for (Index i = 0; key > 0 && i < out.rows; ++i) {
      if (softmax.corrections[i] != 1) scale_row(out.row(i), out.cols, softmax.corrections[i]);
    }
    mix_keys(out, scores, values, packed_values, mask, key > 0 ? Storing::add : Storing::replace);
  }

  for (Index i = 0; i < out.rows; ++i) {
    scale_row(out.row(i), out.cols, normalizing_factor(softmax.sums[i]));
  }
  if (attention.shifts.data == nullptr) return;
  const Out<T> shifts = head.in_queries<T>(attention.shifts);
  const Out<T> factors = head.in_queries<T>(attention.factors);
  for (Index i = 0; i < out.rows; ++i) {
    shifts.at(first + i, 0) = softmax.shifts[i];
    factors.at(first + i, 0) = normalizing_factor(softmax.sums[i]);
  }
}

template <class T>
void attention(View out, const Attention& attention) {
  if (attention.has_few_queries()) return attend_one_by_one<T>(out, attention);
  const Index scratch_size = kScoresSize<T> + packed_size<T>(attention.value_size()) +
                             packed_size<T>(attention.key_size());
  const Index tasks = attention.queries.block_count(kQueryBlock) * attention.heads;
  Workers<T>(tasks, cost_of(attention), scratch_size).run([&](Index task, T* scratch) {
    const auto [sequence, first] = attention.queries.block(task / attention.heads, kQueryBlock);
    attend(out, attention, Head(attention, sequence, task % attention.heads), first, scratch);
  });
}

// What the gradient of the softmax needs of each query of a block.
template <class T>
struct SoftmaxOfQueries {
  T shifts[kQueryBlock] = {};
  T factors[kQueryBlock] = {};
  T expected[kQueryBlock] = {};  // Σ weight·its gradient, which is output·grad

  // Turns the scores into weights, and the gradients of the weights into those of q·k.
  HWY_NOINLINE void differentiate(T* scores, T* grads, KeyMask mask, T scale) const {
    for (Index query = 0; query < mask.queries; query += kLanes<T>) {
      mask_scores(grads, query, mask, T{0});
      const Index keys = mask_scores(scores, query, mask, -kInfinity<T>);
      const Vec<T> shift = load(shifts + query);
      const Vec<T> factor = load(factors + query);
      const Vec<T> mean = load(expected + query);
#pragma GCC unroll 2
      for (Index at = query; at < keys * kScoreStride<T>; at += kScoreStride<T>) {
        const Vec<T> weight = math::exp_of_nonpositive(load(scores + at) - shift) * factor;
        store(weight, scores + at);
        store((load(grads + at) - mean) * Vec<T>(scale) * weight, grads + at);
      }
    }
  }
};

// Every `count`-th block of a sequence, from block `number` on.
struct Part {
  Index number;
  Index count;
};

// Adds to the gradients what comes from a block of queries and a part of the keys.
template <class T>
void attend_back(const AttentionGrad& grad, const Attention& attention, const Head& head,
                 Index first, Part keys, T* scratch) {
  const KeyMask all = head.mask().block(first, 0, kQueryBlock, head.mask().keys);
  if (keys.number * kKeyBlock >= all.keys) return;
  const auto of_block = [&](const View& matrix) {
    return head.in_queries<const T>(matrix).some_rows(first, all.queries);
  };
  const In<T> q = of_block(attention.q);
  const In<T> of_output = of_block(grad.of_output);
  const In<T> k = head.in_keys<const T>(attention.k);
  const In<T> v = head.in_keys<const T>(attention.v);
  const Out<T> of_q = head.in_queries<T>(grad.of_q).some_rows(first, all.queries);
  const Out<T> of_k = head.in_keys<T>(grad.of_k);
  const Out<T> of_v = head.in_keys<T>(grad.of_v);

  const auto take = [&](Index size) { return std::exchange(scratch, scratch + size); };
  const Index like_keys = packed_size<T>(k.cols);
  const Index like_values = packed_size<T>(v.cols);
  T* weights = take(kScoresSize<T>);
  T* of_scores = take(kScoresSize<T>);
  T* packed_keys = take(like_keys);
  const Panels<T> queries = pack_panels(take(like_keys), Factor<T>::of(q));
  const Panels<T> transposed_queries = pack_transposed(take(like_keys), q, attention.scale);
  const Panels<T> grads = pack_panels(take(like_values), Factor<T>::of(of_output));
  const Panels<T> transposed_grads = pack_transposed(take(like_values), of_output, 1);

  SoftmaxOfQueries<T> softmax;
  const In<T> shifts = of_block(attention.shifts);
  const In<T> factors = of_block(attention.factors);
  const In<T> output = of_block(grad.output);
  for (Index i = 0; i < all.queries; ++i) {
    softmax.shifts[i] = shifts.at(i, 0);
    softmax.factors[i] = factors.at(i, 0);
    softmax.expected[i] = dot_products(output.row(i), Rows<T, 1>{of_output.row(i)}, v.cols)[0];
  }

  const auto scale = static_cast<T>(attention.scale);
  for (Index key = keys.number * kKeyBlock; key < all.keys; key += keys.count * kKeyBlock) {
    const KeyMask mask = all.block(0, key, kQueryBlock, kKeyBlock);
    const auto of_keys = [&](In<T> matrix) { return matrix.some_rows(key, mask.keys); };
    score_block(weights, of_keys(k), transposed_queries, mask,
                of_keys(head.in_keys<const T>(grad.of_v)));
    score_block(of_scores, of_keys(v), transposed_grads, mask,
                of_keys(head.in_keys<const T>(grad.of_k)));
    softmax.differentiate(weights, of_scores, mask, scale);
    mix_queries(of_v.some_rows(key, mask.keys), weights, grads, mask);
    mix_queries(of_k.some_rows(key, mask.keys), of_scores, queries, mask);
    mix_keys(of_q, of_scores, of_keys(k), packed_keys, mask, Storing::add);
  }
}

template <class T>
HWY_NOINLINE void clear_part(Out<T> matrix, Index block, Part part) {
  for (Index first = part.number * block; first < matrix.rows; first += part.count * block) {
    for (Index i = first; i < std::min(first + block, matrix.rows); ++i) {
      fill_row(matrix.row(i), matrix.cols, [](auto) LUMAT_INLINE { return Vec<T>(0); });
    }
  }
}

// A task has one key head of one sequence, so no two add to the same gradient. If that makes few
// tasks, queries and keys are cut into parts, which take turns to meet each other.
template <class T>
void attention_grad(const AttentionGrad& grad, const Attention& attention) {
  constexpr Index kEnoughTasks = 32;
  const Index whole_tasks = attention.queries.count * attention.kv_heads;
  const Index most_parts =
      std::min(attention.queries.longest / kQueryBlock, attention.keys.longest / (4 * kKeyBlock));
  const Index parts = std::max<Index>(1, std::min(kEnoughTasks / whole_tasks, most_parts));
  const Index scratch_size = 2 * kScoresSize<T> + 3 * packed_size<T>(attention.key_size()) +
                             2 * packed_size<T>(attention.value_size());
  Workers<T> workers(whole_tasks * parts, cost_of(attention), scratch_size);
  for (Index turn = 0; turn < parts; ++turn) {
    workers.run([&](Index task, T* scratch) {
      const Index sequence = task / parts / attention.kv_heads;
      const Index first_head = task / parts % attention.kv_heads * attention.group();
      const Part queries{task % parts, parts};
      const Part keys{(task + turn) % parts, parts};
      for (Index member = 0; member < attention.group(); ++member) {
        const Head head(attention, sequence, first_head + member);
        if (turn == 0) clear_part(head.in_queries<T>(grad.of_q), kQueryBlock, queries);
        if (turn == 0 && member == 0) {
          clear_part(head.in_keys<T>(grad.of_k), kKeyBlock, keys);
          clear_part(head.in_keys<T>(grad.of_v), kKeyBlock, keys);
        }
        for (Index block = queries.number; block * kQueryBlock < head.mask().queries;
             block += parts) {
          attend_back(grad, attention, head, block * kQueryBlock, keys, scratch);
        }
      }
    });
  }
}

void install_attention(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<attention<T>>(kernels.attention);
    bind<attention_grad<T>>(kernels.attention_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_attention)
#endif
