// The arguments of the attention kernels, and the geometry that both back ends share.
#pragma once

#include "kernels/common/sequence/sequences.h"

namespace lumat {

// A score is scale·q·k, and its weight is exp(score - shift)·factor. The forward pass stores the
// shift and the factor of each query and head, unless their data are null. Their log-sum-exp would
// be one number, but beside a large shift it loses the factor.
struct Attention {
  View q;        // queries × heads·key size
  View k;        // keys × kv_heads·key size
  View v;        // keys × kv_heads·value size
  View shifts;   // queries × heads
  View factors;  // queries × heads
  Sequences queries;
  Sequences keys;
  Index heads;
  Index kv_heads;
  double scale;
  bool causal;

  LUMAT_ANY_DEVICE Index key_size() const { return k.cols / kv_heads; }
  LUMAT_ANY_DEVICE Index value_size() const { return v.cols / kv_heads; }
  // How many query heads share a key head.
  LUMAT_ANY_DEVICE Index group() const { return heads / kv_heads; }
  // Whether to take the queries one by one, as in generating text. Scores then round differently
  // from the backward pass's, so that the shifts would not fit.
  bool has_few_queries() const { return queries.longest <= 3 && shifts.data == nullptr; }
  // Whether a GPU can take q, k, v and the output's gradient in bfloat16.
  bool suits_tensor_cores() const {
    const auto fits = [](Index size) { return size % 16 == 0 && size <= 128; };
    return fits(key_size()) && fits(value_size()) && !has_few_queries();
  }
};

struct AttentionGrad {
  View of_q;  // the three results
  View of_k;
  View of_v;
  View output;  // queries × heads·value size
  View of_output;
};

// The factor that makes weights with this sum add up to 1. A query without keys gets 0.
template <class T>
LUMAT_ANY_DEVICE T normalizing_factor(T sum) {
  return sum == 0 ? 0 : 1 / sum;
}

// Query i sees key j if j <= i + lead.
struct KeyMask {
  Index queries;
  Index keys;
  Index lead;

  LUMAT_ANY_DEVICE Index keys_seen_by(Index query) const { return within(query + lead + 1, keys); }
  LUMAT_ANY_DEVICE Index first_query_seeing(Index key) const { return within(key - lead, queries); }

  // As much of that block as there is, without the keys that none of its queries sees.
  LUMAT_ANY_DEVICE KeyMask block(Index query, Index key, Index most_queries,
                                 Index most_keys) const {
    const Index count = within(queries - query, most_queries);
    return {count, within(keys_seen_by(query + count - 1) - key, most_keys), lead + query - key};
  }

 private:
  LUMAT_ANY_DEVICE static Index within(Index x, Index most) {
    return x < 0 ? 0 : (x > most ? most : x);
  }
};

// One query head of one sequence.
class Head {
 public:
  LUMAT_ANY_DEVICE Head(const Attention& attention, Index sequence, Index number)
      : heads_(attention.heads),
        kv_heads_(attention.kv_heads),
        number_(number),
        first_query_(attention.queries.start(sequence)),
        first_key_(attention.keys.start(sequence)),
        mask_{attention.queries.length(sequence), attention.keys.length(sequence)} {
    mask_.lead = attention.causal ? mask_.keys - mask_.queries : mask_.keys;
  }

  LUMAT_ANY_DEVICE KeyMask mask() const { return mask_; }

  // This head's part of a matrix with a row for each query, or for each key.
  template <class T>
  LUMAT_ANY_DEVICE Strided<T> in_queries(const View& matrix) const {
    return part<T>(matrix, first_query_, mask_.queries, number_, matrix.cols / heads_);
  }
  template <class T>
  LUMAT_ANY_DEVICE Strided<T> in_keys(const View& matrix) const {
    return part<T>(matrix, first_key_, mask_.keys, number_ / (heads_ / kv_heads_),
                   matrix.cols / kv_heads_);
  }

 private:
  template <class T>
  LUMAT_ANY_DEVICE static Strided<T> part(const View& matrix, Index first, Index rows, Index head,
                                          Index size) {
    return {static_cast<T*>(matrix.data) + first * matrix.stride + head * size, rows, size,
            matrix.stride};
  }

  Index heads_;
  Index kv_heads_;
  Index number_;
  Index first_query_;
  Index first_key_;
  KeyMask mask_;
};

}  // namespace lumat
