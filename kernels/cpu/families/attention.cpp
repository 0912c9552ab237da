// Attention and its gradient, a block of scores at a time, as in FlashAttention. The forward pass
// updates its softmax with each block of keys, and the backward pass computes the weights again.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/families/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/helpers/attention_softmax-inl.h"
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

// One head's block of queries, and the keys that they see. It may have no queries.
struct QueryBlock {
  Head head;
  Index first;
  KeyMask mask;

  QueryBlock(const Head& head, Index first)
      : head(head),
        first(first),
        mask(head.mask().block(first, 0, kQueryBlock, head.mask().keys)) {}

  KeyMask mask_at(Index key) const { return mask.block(0, key, kQueryBlock, kKeyBlock); }

  // The block's part of a matrix with a row for each query, or of one with a row for each key.
  template <class T>
  Strided<T> queries_of(const View& matrix) const {
    return head.in_queries<T>(matrix).some_rows(first, mask.queries);
  }
  template <class T>
  Strided<T> keys_of(const View& matrix, Index key) const {
    return head.in_keys<T>(matrix).some_rows(key, mask_at(key).keys);
  }
};

// The results of a block of queries. `next` is the block that will probably follow.
template <class T>
void attend(const View& result, const Attention& attention, const QueryBlock& block,
            const QueryBlock& next, T* scratch) {
  const Out<T> out = block.queries_of<T>(result);
  if (out.rows == 0) return;
  T* scores = scratch;
  T* packed_values = scores + kScoresSize<T>;
  const Panels<T> queries =
      pack_transposed(packed_values + packed_size<T>(out.cols),
                      block.queries_of<const T>(attention.q), attention.scale);
  RunningSoftmax<T> softmax;
  // Without any key, the first round still writes zeros.
  for (Index key = 0; key == 0 || key < block.mask.keys; key += kKeyBlock) {
    Prefetcher<T> upcoming;
    const bool is_last = key + kKeyBlock >= block.mask.keys;
    for (const View* matrix : {&attention.k, &attention.v}) {
      upcoming.add(is_last ? next.keys_of<const T>(*matrix, 0)
                           : block.keys_of<const T>(*matrix, key + kKeyBlock));
    }
    if (is_last) {
      for (const View* matrix : {&attention.q, &result})
        upcoming.add(next.queries_of<const T>(*matrix));
    }

    const KeyMask mask = block.mask_at(key);
    score_block(scores, block.keys_of<const T>(attention.k, key), queries, mask, upcoming);
    softmax.update(scores, mask);
    for (Index i = 0; key > 0 && i < out.rows; ++i) {
      if (softmax.corrections[i] != 1) scale_row(out.row(i), out.cols, softmax.corrections[i]);
    }
    mix_keys(out, scores, block.keys_of<const T>(attention.v, key), packed_values, mask,
             key > 0 ? Storing::add : Storing::replace, upcoming);
  }

  for (Index i = 0; i < out.rows; ++i) {
    scale_row(out.row(i), out.cols, normalizing_factor(softmax.sums[i]));
  }
  if (attention.shifts.data == nullptr) return;
  const Out<T> shifts = block.queries_of<T>(attention.shifts);
  const Out<T> factors = block.queries_of<T>(attention.factors);
  for (Index i = 0; i < out.rows; ++i) {
    shifts.at(i, 0) = softmax.shifts[i];
    factors.at(i, 0) = normalizing_factor(softmax.sums[i]);
  }
}

template <class T>
void attention(View out, const Attention& attention) {
  if (attention.has_few_queries()) return attend_one_by_one<T>(out, attention);
  const Sequences& queries = attention.queries;
  const Index tasks = queries.block_count(kQueryBlock) * attention.heads;
  // A head's blocks follow each other, to find its keys in cache. The last takes longest.
  const auto block_of = [&](Index task) {
    const Index sequence = queries.block(task / attention.heads, kQueryBlock).sequence;
    const Index first = queries.first_block(sequence, kQueryBlock);
    const Index count = queries.first_block(sequence + 1, kQueryBlock) - first;
    const Index number = task - first * attention.heads;
    return QueryBlock(Head(attention, sequence, number / count),
                      (count - 1 - number % count) * kQueryBlock);
  };
  const Index scratch_size = kScoresSize<T> + packed_size<T>(attention.value_size()) +
                             packed_size<T>(attention.key_size());
  Workers<T>(tasks, cost_of(attention), scratch_size).run([&](Index task, T* scratch) {
    attend(out, attention, block_of(task), block_of((task + 1) % tasks), scratch);
  });
}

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
  if (keys.number * kKeyBlock >= block.mask.keys) return;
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
    softmax.expected[i] = dot_products(output.row(i), Rows<T, 1>{of_output.row(i)}, output.cols)[0];
  }

  for (Index key = keys.number * kKeyBlock; key < block.mask.keys; key += step) {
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
    softmax.differentiate(weights, of_scores, mask, static_cast<T>(attention.scale));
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
      const bool is_one_block =
          parts * group * ceil_div(mask.queries, kQueryBlock) == 1 && mask.keys > 0;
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
