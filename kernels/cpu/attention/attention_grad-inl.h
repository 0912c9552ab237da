// The gradients of attention. The weights are computed again, a block at a time.
#if defined(LUMAT_ATTENTION_GRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ATTENTION_GRAD_INL_H
#undef LUMAT_ATTENTION_GRAD_INL_H
#else
#define LUMAT_ATTENTION_GRAD_INL_H
#endif

#include "kernels/cpu/attention/attention_softmax-inl.h"
#include "kernels/cpu/attention/bias_and_dropout-inl.h"
#include "kernels/cpu/attention/single_query-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Every `count`-th block of a sequence, from block `number` on.
struct Part {
  Index number;
  Index count;
};

// Stores or adds the gradients that come from a block of queries and a part of the keys.
template <class T>
void attend_back(const AttentionGrad& grad, const Attention& attention, const QueryBlock& block,
                 const QueryBlock& next, Part keys, Storing storing, T* scratch) {
  const Index step = keys.count * kKeyBlock;
  Index first_key = keys.number * kKeyBlock;
  first_key += round_up(std::max<Index>(block.first_key() - first_key, 0), step);
  if (first_key >= block.mask.keys) return;
  const In<T> q = block.queries_of<const T>(attention.q);
  const In<T> of_output = block.queries_of<const T>(grad.of_output);
  const auto take = [&](Index size) { return std::exchange(scratch, scratch + size); };
  const Index like_keys = packed_size<T>(q.cols);
  const Index like_values = packed_size<T>(of_output.cols);
  T* weights = take(kScoresSize<T>);
  T* of_scores = take(kScoresSize<T>);
  T* packed_keys = take(like_keys);
  const Panels<T> queries = pack_panels(take(like_keys), Factor<T>::of(q));
  const Panels<T> transposed_queries = pack_transposed(take(like_keys), q, attention.scale);
  const Panels<T> grads = pack_panels(take(like_values), Factor<T>::of(of_output));
  const Panels<T> transposed_grads = pack_transposed(take(like_values), of_output, 1);

  SoftmaxOfQueries<T> softmax;
  const In<T> shifts = block.queries_of<const T>(attention.shifts);
  const In<T> factors = block.queries_of<const T>(attention.factors);
  const In<T> output = block.queries_of<const T>(grad.output);
  for (Index i = 0; i < q.rows; ++i) {
    softmax.shifts[i] = shifts.at(i, 0);
    softmax.factors[i] = factors.at(i, 0);
    softmax.expected[i] =
        dot_products<1>(output.row(i), Rows<T, 1>{of_output.row(i)}, output.cols)[0][0];
  }

  for (Index key = first_key; key < block.mask.keys; key += step) {
    Prefetcher<T> upcoming;
    const bool is_last = key + step >= block.mask.keys;
    for (const View* matrix : {&attention.k, &attention.v, &grad.of_k, &grad.of_v}) {
      upcoming.add(is_last ? next.keys_of<const T>(*matrix, keys.number * kKeyBlock)
                           : block.keys_of<const T>(*matrix, key + step));
    }
    for (const View* matrix : {&attention.q, &grad.of_output, &grad.output, &grad.of_q}) {
      if (is_last) upcoming.add(next.queries_of<const T>(*matrix));
    }

    const KeyMask mask = block.mask_at(key);
    const In<T> k = block.keys_of<const T>(attention.k, key);
    score_block(weights, k, transposed_queries, mask, upcoming);
    score_block(of_scores, block.keys_of<const T>(attention.v, key), transposed_grads, mask,
                upcoming);
    if (attention.has_bias()) add_bias(weights, block, key);
    if (attention.has_dropout()) drop_weights(of_scores, attention.dropout, block, key);
    const auto scale = static_cast<T>(attention.scale);
    softmax.differentiate(weights, of_scores, mask, attention.has_bias() ? 1 : scale);
    if (attention.has_bias()) take_bias_grad(grad.of_bias, of_scores, block, key, scale);
    if (attention.has_dropout()) drop_weights(weights, attention.dropout, block, key);
    mix_queries(block.keys_of<T>(grad.of_v, key), weights, grads, mask, storing, upcoming);
    mix_queries(block.keys_of<T>(grad.of_k, key), of_scores, queries, mask, storing, upcoming);
    mix_keys(block.queries_of<T>(grad.of_q), of_scores, k, packed_keys, mask,
             key == 0 ? storing : Storing::add, upcoming);
  }
}

template <class T>
HWY_NOINLINE void clear_part(Out<T> matrix, Index block, Part part) {
  for (Index first = part.number * block; first < matrix.rows; first += part.count * block) {
    for (Index i = first; i < std::min(first + block, matrix.rows); ++i) {
      std::fill_n(matrix.row(i), matrix.cols, T{0});
    }
  }
}

// What a part of one head's queries and a part of its keys add to the gradients.
template <class T>
void attend_back_in_parts(const AttentionGrad& grad, const Attention& attention, const Head& head,
                          const Head& next_head, Part queries, Part keys, Storing storing,
                          T* scratch) {
  const Index count = head.mask().queries;
  const Index step = queries.count * kQueryBlock;
  for (Index first = queries.number * kQueryBlock; first < count; first += step) {
    const QueryBlock next =
        first + step < count ? QueryBlock(head, first + step) : QueryBlock(next_head, 0);
    attend_back(grad, attention, QueryBlock(head, first), next, keys, storing, scratch);
  }
}

// A task has one key head of one sequence, so no two add to the same gradient. If that makes few
// tasks, queries and keys are cut into parts, which take turns to meet each other.
template <class T>
void attention_grad(const AttentionGrad& grad, const Attention& attention) {
  constexpr Index kEnoughTasks = 32;
  const Index group = attention.group();
  const Index whole_tasks = attention.queries.count * attention.kv_heads;
  const Index most_parts =
      std::min(attention.queries.longest / kQueryBlock, attention.keys.longest / (4 * kKeyBlock));
  const Index parts = std::max<Index>(1, std::min(kEnoughTasks / whole_tasks, most_parts));
  const Index scratch_size = 2 * kScoresSize<T> + 3 * packed_size<T>(attention.key_size()) +
                             2 * packed_size<T>(attention.value_size());
  const auto head_of = [&](Index number) {
    return Head(attention, number / attention.heads % attention.queries.count,
                number % attention.heads);
  };

  Workers<T> workers(whole_tasks * parts, cost_of(attention), scratch_size);
  for (Index turn = 0; turn < parts; ++turn) {
    workers.run([&](Index task, T* scratch) {
      const Part queries{task % parts, parts};
      const Part keys{(task + turn) % parts, parts};
      const Index first = task / parts * group;
      // Where one block makes all of the gradients, they need no clearing.
      const KeyMask mask = head_of(first).mask();
      const bool is_one_block = parts * group * ceil_div(mask.queries, kQueryBlock) == 1 &&
                                mask.keys > 0 && mask.first_key(0) == 0;
      for (Index number = first; number < first + group; ++number) {
        const Head head = head_of(number);
        if (turn == 0 && !is_one_block) {
          clear_part(head.in_queries<T>(grad.of_q), kQueryBlock, queries);
          if (number == first) clear_part(head.in_keys<T>(grad.of_k), kKeyBlock, keys);
          if (number == first) clear_part(head.in_keys<T>(grad.of_v), kKeyBlock, keys);
        }
        attend_back_in_parts(grad, attention, head, head_of(number + 1), queries, keys,
                             is_one_block ? Storing::replace : Storing::add, scratch);
      }
    });
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
