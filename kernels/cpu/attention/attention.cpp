// Attention, a block of scores at a time, as in FlashAttention: a task takes a block of one head's
// queries, and updates their softmax with each block of keys.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention/attention.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/attention/attention_grad-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// A block of keys or of values. In 16 bits they are widened into `room`.
template <class T>
In<T> widened_keys(const Attention& attention, const View& matrix, const QueryBlock& block,
                   Index key, T* room) {
  In<T> rows{};
  with_stored_type<T>(attention, [&]<class Stored>(Stored) {
    const In<Stored> stored = block.keys_of<const Stored>(matrix, key);
    if constexpr (kIs16Bits<Stored>) {
      for (Index i = 0; i < stored.rows; ++i)
        widen_row(room + i * stored.cols, stored.row(i), stored.cols);
      rows = {room, stored.rows, stored.cols, stored.cols};
    } else {
      rows = stored;
    }
  });
  return rows;
}

// The results of a block of queries. `next` is the block that will probably follow.
template <class T>
void attend(const View& result, const Attention& attention, const QueryBlock& block,
            const QueryBlock& next, T* scratch) {
  const Out<T> out = block.queries_of<T>(result);
  if (out.rows == 0) return;
  T* scores = scratch;
  T* packed_values = scores + kScoresSize<T>;
  T* packed_queries = packed_values + packed_size<T>(out.cols);
  T* widened = packed_queries + packed_size<T>(attention.key_size());
  const Panels<T> queries =
      pack_transposed(packed_queries, block.queries_of<const T>(attention.q), attention.scale);
  RunningSoftmax<T> softmax;
  // Without any key, the first round still writes zeros.
  const Index first = block.first_key();
  for (Index key = first; key == first || key < block.mask.keys; key += kKeyBlock) {
    Prefetcher<T> upcoming;
    const bool is_last = key + kKeyBlock >= block.mask.keys;
    for (const View* matrix : {&attention.k, &attention.v}) {
      if (is_compact(matrix->dtype)) continue;
      upcoming.add(is_last ? next.keys_of<const T>(*matrix, next.first_key())
                           : block.keys_of<const T>(*matrix, key + kKeyBlock));
    }
    for (const View* matrix : {&attention.q, &result}) {
      if (is_last) upcoming.add(next.queries_of<const T>(*matrix));
    }

    const KeyMask mask = block.mask_at(key);
    score_block(scores, widened_keys(attention, attention.k, block, key, widened), queries, mask,
                upcoming);
    if (attention.has_bias()) add_bias(scores, block, key);
    softmax.update(scores, mask);
    if (attention.has_dropout()) drop_weights(scores, attention.dropout, block, key);
    for (Index i = 0; key > first && i < out.rows; ++i) {
      if (softmax.corrections[i] != 1) scale_row(out.row(i), out.cols, softmax.corrections[i]);
    }
    mix_keys(out, scores, widened_keys(attention, attention.v, block, key, widened), packed_values,
             mask, key > first ? Storing::add : Storing::replace, upcoming);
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
  // A head's blocks follow each other, to find its keys in cache. The last has most work,
  // so it comes first.
  const auto block_of = [&](Index task) {
    const Index sequence = queries.block(task / attention.heads, kQueryBlock).sequence;
    const Index first = queries.first_block(sequence, kQueryBlock);
    const Index count = queries.first_block(sequence + 1, kQueryBlock) - first;
    const Index number = task - first * attention.heads;
    return QueryBlock(Head(attention, sequence, number / count),
                      (count - 1 - number % count) * kQueryBlock);
  };
  const Index scratch_size = kScoresSize<T> + packed_size<T>(attention.value_size()) +
                             packed_size<T>(attention.key_size()) +
                             kKeyBlock * std::max(attention.key_size(), attention.value_size());
  Workers<T>(tasks, cost_of(attention), scratch_size).run([&](Index task, T* scratch) {
    attend(out, attention, block_of(task), block_of((task + 1) % tasks), scratch);
  });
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
