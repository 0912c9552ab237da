// The arguments of the attention kernels, and the geometry that both back ends share.
#pragma once

#include "kernels/common/attention/dropout.h"
#include "kernels/common/attention/key_mask.h"
#include "kernels/common/sequence/sequences.h"

namespace lumat {

// A score is scale·q·k + bias, and its weight is exp(score - shift)·factor. The forward pass stores
// the shift and the factor of each query and head, unless their data are null. Their log-sum-exp
// would be one number, but beside a large shift it loses the factor.
//
// A sequence's last query has the position of its last key.
struct Attention {
  View q;        // queries × heads·key size
  View k;        // keys × kv_heads·key size; for float, and without shifts, perhaps in 16 bits
  View v;        // keys × kv_heads·value size, in the dtype of k
  View bias;     // heads × the distances key - query from -r to r; its data may be null
  View shifts;   // queries × heads
  View factors;  // queries × heads
  Sequences queries;
  Sequences keys;
  const Index* key_rows;  // where each sequence's keys start in k and v; null if they are packed
  Index heads;
  Index kv_heads;
  double scale;
  bool causal;
  Index window;  // a query sees the keys that are fewer than so many positions from it
  Dropout dropout;

  LUMAT_ANY_DEVICE Index key_size() const { return k.cols / kv_heads; }
  LUMAT_ANY_DEVICE Index value_size() const { return v.cols / kv_heads; }
  // How many query heads share a key head.
  LUMAT_ANY_DEVICE Index group() const { return heads / kv_heads; }
  LUMAT_ANY_DEVICE bool has_bias() const { return bias.data != nullptr; }
  LUMAT_ANY_DEVICE bool has_dropout() const { return dropout.threshold != 0; }

  // Whether to take the queries one by one, as in generating text. Scores then round differently
  // from the backward pass's, so that the shifts would not fit.
  bool has_few_queries() const {
    return queries.longest <= 3 && shifts.data == nullptr && !has_dropout();
  }

  // Whether a GPU can take q, k, v and the output's gradient in bfloat16. Dropout takes registers
  // that wide heads need.
  bool suits_tensor_cores() const {
    const auto fits = [&](const View& matrix) {
      const Index size = matrix.cols / kv_heads;
      const auto bytes = reinterpret_cast<std::uintptr_t>(matrix.data) | matrix.stride * 2;
      // Sequences may be a small part of a cache, which is then not worth a rounded copy.
      const bool is_at_hand =
          matrix.dtype == DType::bfloat16 ? bytes % 16 == 0 : key_rows == nullptr;
      return size % 16 == 0 && size <= (has_dropout() ? 64 : 128) && is_at_hand;
    };
    return fits(k) && fits(v) && !has_bias() && !has_few_queries();
  }
};

struct AttentionGrad {
  // So that no two tasks add to one number, each block of so many queries has a row of `of_bias`.
  static constexpr Index kBiasBlock = 32;

  View of_q;
  View of_k;
  View of_v;
  View of_bias;  // blocks × all elements of the bias: zeros to add to. Its data may be null
  View output;   // queries × heads·value size
  View of_output;
};

// The factor that makes weights with this sum add up to 1. A query without keys gets 0.
template <class T>
LUMAT_ANY_DEVICE T normalizing_factor(T sum) {
  return sum == 0 ? 0 : 1 / sum;
}

// One query head of one sequence. Queries and keys count from the sequence's first.
class Head {
 public:
  LUMAT_ANY_DEVICE Head(const Attention& attention, Index sequence, Index number)
      : attention_(attention),
        sequence_(sequence),
        number_(number),
        first_query_(attention.queries.start(sequence)),
        first_key_(attention.key_rows != nullptr ? attention.key_rows[sequence]
                                                 : attention.keys.start(sequence)),
        queries_(attention.queries.length(sequence)),
        keys_(attention.keys.length(sequence)) {}

  LUMAT_ANY_DEVICE KeyMask mask() const {
    const Index reach = attention_.window - 1;
    return {queries_, keys_, keys_ - queries_ + (attention_.causal ? 0 : reach),
            keys_ - queries_ - reach};
  }

  // The sequence's first row of k and v.
  LUMAT_ANY_DEVICE Index first_key_row() const { return first_key_; }

  // This head's part of a matrix with a row for each query, or for each key.
  template <class T>
  LUMAT_ANY_DEVICE Strided<T> in_queries(const View& matrix) const {
    return part<T>(matrix, first_query_, queries_, number_, matrix.cols / attention_.heads);
  }
  template <class T>
  LUMAT_ANY_DEVICE Strided<T> in_keys(const View& matrix) const {
    return part<T>(matrix, first_key_, keys_, number_ / attention_.group(),
                   matrix.cols / attention_.kv_heads);
  }

  // The column of the bias for a key that lies so far after a query, by their numbers.
  LUMAT_ANY_DEVICE Index bias_col(Index key_minus_query) const {
    const Index last = attention_.bias.cols - 1;
    const Index col = key_minus_query - (keys_ - queries_) + last / 2;
    return col < 0 ? 0 : (col > last ? last : col);
  }
  template <class T>
  LUMAT_ANY_DEVICE T bias(Index key_minus_query) const {
    const View& table = attention_.bias;
    return static_cast<const T*>(table.data)[number_ * table.stride + bias_col(key_minus_query)];
  }
  // This head's gradient of the bias, for the block of queries that starts there.
  template <class T>
  LUMAT_ANY_DEVICE T* bias_grad(const View& blocks, Index query) const {
    constexpr Index kBlock = AttentionGrad::kBiasBlock;
    const Index row = attention_.queries.first_block(sequence_, kBlock) + query / kBlock;
    return static_cast<T*>(blocks.data) + row * blocks.stride + number_ * attention_.bias.cols;
  }

  LUMAT_ANY_DEVICE Dropout::Draws draws(Index query) const {
    return attention_.dropout.draws((first_query_ + query) * attention_.heads + number_);
  }

 private:
  template <class T>
  LUMAT_ANY_DEVICE static Strided<T> part(const View& matrix, Index first, Index rows, Index head,
                                          Index size) {
    return {static_cast<T*>(matrix.data) + first * matrix.stride + head * size, rows, size,
            matrix.stride};
  }

  const Attention& attention_;
  Index sequence_;
  Index number_;
  Index first_query_;
  Index first_key_;
  Index queries_;
  Index keys_;
};

// Calls work(a value of the type of the keys and values), where T is the type of the rest.
template <class T, class Work>
LUMAT_ANY_DEVICE void with_stored_type(const Attention& attention, Work work) {
  if constexpr (std::is_same_v<T, float>) {
    if (attention.k.dtype == DType::float16) return work(Half{});
    if (attention.k.dtype == DType::bfloat16) return work(BFloat16{});
  }
  work(T{});
}

}  // namespace lumat
