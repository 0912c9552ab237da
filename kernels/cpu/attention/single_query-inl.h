// Attention for a few queries, where the time is that of reading the keys and values. A task reads
// a slice of their rows from start to end, for all heads. The slices are merged afterwards.
#if defined(LUMAT_SINGLE_QUERY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_SINGLE_QUERY_INL_H
#undef LUMAT_SINGLE_QUERY_INL_H
#else
#define LUMAT_SINGLE_QUERY_INL_H
#endif

#include "kernels/common/attention/attention.h"
#include "kernels/cpu/reduce/row-inl.h"
#include "kernels/cpu/runtime/workers.h"
#include "kernels/cpu/simd/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kKeySlice = 64;

template <class Stored>
HWY_INLINE auto load_up_to(const Stored* from, Index count) {
  return count >= kLanes<Widened<Stored>> ? load_widened(from) : load_first_widened(from, count);
}

// The dot products of some rows with each of kHeads vectors that follow each other from x on.
template <int kHeads, class T, class Stored, std::size_t kRows>
HWY_INLINE auto dot_products(const T* x, std::array<const Stored*, kRows> rows, Index count) {
  std::array<Vec<T>, kRows> sums[kHeads];
  LUMAT_UNROLL
  for (auto& of_head : sums)
    of_head = array_of<kRows>([](std::size_t) LUMAT_INLINE { return Vec<T>(0); });
  const auto add = [&](Index col, Index lanes) LUMAT_INLINE {
    const auto factors = array_of<kHeads>(
        [&](Index h) LUMAT_INLINE { return load_up_to(x + h * count + col, lanes); });
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kRows; ++i) {
      const Vec<T> values = load_up_to(rows[i] + col, lanes);
      LUMAT_UNROLL
      for (int h = 0; h < kHeads; ++h) sums[h][i] = mul_add(factors[h], values, sums[h][i]);
    }
  };
  Index col = 0;
  for (; col + kLanes<T> <= count; col += kLanes<T>) add(col, kLanes<T>);
  if (col < count) add(col, count - col);
  std::array<std::array<T, kRows>, kHeads> dots;
  LUMAT_UNROLL
  for (int h = 0; h < kHeads; ++h) dots[h] = join_lanes(sums[h], Plus());
  return dots;
}

// What a slice of keys gives a query: for each head a shift, the sum of exp(score - shift), and the
// values mixed with those weights.
template <class T>
struct Partial {
  T* shifts;
  T* sums;
  T* mixed;
};

inline constexpr Index kKeysAtOnce = 4;

// The query heads that share a key head are taken kHeads at a time, and share its loads. These
// functions have a row of kKeySlice scores or weights for each head.
template <int kHeads, class T, class Stored>
HWY_NOINLINE void score_slice(T* scores, const T* query, In<Stored> keys, In<Stored> values,
                              const Attention& attention) {
  const Index size = attention.key_size();
  const Index group = attention.group();
  const Index kv_heads = attention.kv_heads;
  // A model's weights have pushed its cache out to memory since the last token.
  const auto prefetch_rows = [](In<Stored> matrix, Index first) LUMAT_INLINE {
    for (Index i = first; i < std::min(first + kKeysAtOnce, matrix.rows); ++i) {
      for (Index col = 0; col < matrix.cols; col += kPerLine<Stored>)
        __builtin_prefetch(matrix.row(i) + col, 0, 2);
    }
  };
  for (Index key = 0; key < keys.rows; key += kKeysAtOnce) {
    prefetch_rows(keys, key + 2 * kKeysAtOnce);
    prefetch_rows(values, key);
    for (Index kv_head = 0; kv_head < kv_heads; ++kv_head) {
      // Past the end the last row repeats.
      const auto rows = array_of<kKeysAtOnce>(
          [&](Index i) { return keys.row(std::min(key + i, keys.rows - 1)) + kv_head * size; });
      for (Index head = kv_head * group; head < (kv_head + 1) * group; head += kHeads) {
        const auto dots = dot_products<kHeads>(query + head * size, rows, size);
        LUMAT_UNROLL
        for (int h = 0; h < kHeads; ++h)
          std::memcpy(scores + (head + h) * kKeySlice + key, dots[h].data(), sizeof dots[h]);
      }
    }
  }
}

// kVectors vectors of each head's mixture, which has `size` columns. The last may have fewer lanes.
template <int kHeads, int kVectors, class T, class Stored>
HWY_INLINE void mix_columns(T* mixed, Index size, const T* weights, In<Stored> values,
                            Index lanes) {
  Vec<T> sums[kHeads * kVectors];
  LUMAT_UNROLL
  for (Vec<T>& sum : sums) sum = Vec<T>(0);
  for (Index key = 0; key < values.rows; ++key) {
    LUMAT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec<T> value = load_up_to(values.row(key) + v * kLanes<T>, lanes);
      LUMAT_UNROLL
      for (int h = 0; h < kHeads; ++h)
        sums[h * kVectors + v] =
            mul_add(Vec<T>(weights[h * kKeySlice + key]), value, sums[h * kVectors + v]);
    }
  }
  LUMAT_UNROLL
  for (int k = 0; k < kHeads * kVectors; ++k) {
    T* to = mixed + k / kVectors * size + k % kVectors * kLanes<T>;
    lanes >= kLanes<T> ? store(sums[k], to) : store_first(sums[k], to, lanes);
  }
}

template <int kHeads, class T, class Stored>
HWY_NOINLINE void mix_slice(T* mixed, const T* weights, In<Stored> values,
                            const Attention& attention) {
  constexpr int kVectors = 4;
  const Index size = attention.value_size();
  for (Index head = 0; head < attention.heads; head += kHeads) {
    const Stored* own = values.data + head / attention.group() * size;
    const auto from = [&](Index col) {
      return In<Stored>{own + col, values.rows, size, values.stride};
    };
    const T* of_heads = weights + head * kKeySlice;
    Index col = 0;
    for (; col + kVectors * kLanes<T> <= size; col += kVectors * kLanes<T>)
      mix_columns<kHeads, kVectors>(mixed + head * size + col, size, of_heads, from(col),
                                    kLanes<T>);
    for (; col < size; col += kLanes<T>)
      mix_columns<kHeads, 1>(mixed + head * size + col, size, of_heads, from(col), size - col);
  }
}

// Turns one head's dot products into weights. Returns their shift and their sum.
template <class T>
HWY_NOINLINE std::pair<T, T> weigh_slice(T* scores, Index count, const Attention& attention,
                                         const Head& head, Index distance) {
  const Vec<T> scale(attention.scale);
  fill_row(scores, count, [&](auto at) LUMAT_INLINE { return at(scores) * scale; });
  for (Index j = 0; attention.has_bias() && j < count; ++j) scores[j] += head.bias<T>(distance + j);
  const T shift = std::max(row_peaks(Rows<T, 1>{scores}, count)[0], -kLargest<T>);
  fill_row(scores, count, [&](auto at) LUMAT_INLINE {
    return math::exp_of_nonpositive(at(scores) - Vec<T>(shift));
  });
  std::fill(scores + count, scores + kKeySlice, T{0});
  return {shift, static_cast<T>(row_sum(scores, kKeySlice).value())};
}

// For the keys from `key` up to `end` of a sequence. `weights` is room for heads × kKeySlice.
template <class T, class Stored>
void attend_to_slice(Partial<T> partial, const Attention& attention, Index sequence, Index query,
                     Index key, Index end, T* weights) {
  const Index row = Head(attention, sequence, 0).first_key_row() + key;
  const auto keys = In<Stored>(attention.k).some_rows(row, end - key);
  const auto values = In<Stored>(attention.v).some_rows(row, end - key);
  const T* q = In<T>(attention.q).row(attention.queries.start(sequence) + query);
  const auto run = [&]<int kHeads>() {
    score_slice<kHeads>(weights, q, keys, values, attention);
    for (Index head = 0; head < attention.heads; ++head) {
      std::tie(partial.shifts[head], partial.sums[head]) =
          weigh_slice(weights + head * kKeySlice, keys.rows, attention,
                      Head(attention, sequence, head), key - query);
    }
    mix_slice<kHeads>(partial.mixed, weights, values, attention);
  };
  if constexpr (std::is_same_v<T, float>) {
    if (attention.group() % 3 == 0) return run.template operator()<3>();
    if (attention.group() % 2 == 0) return run.template operator()<2>();
  }
  run.template operator()<1>();
}

// One head of one query's result. partial_of(slice) gives each slice's part.
template <class T, class PartialOf>
void merge_slices(T* out, Index head, Index size, Index slices, PartialOf partial_of) {
  T shift = -kLargest<T>;
  for (Index k = 0; k < slices; ++k) shift = std::max(shift, partial_of(k).shifts[head]);
  std::fill_n(out, size, T{0});
  T sum = 0;
  for (Index k = 0; k < slices; ++k) {
    const Partial<T> partial = partial_of(k);
    const T weight = std::exp(partial.shifts[head] - shift);
    sum += weight * partial.sums[head];
    fill_row(out, size, [&](auto at) LUMAT_INLINE {
      return mul_add(Vec<T>(weight), at(partial.mixed + head * size), at(out));
    });
  }
  const Vec<T> factor(normalizing_factor(sum));
  fill_row(out, size, [&](auto at) LUMAT_INLINE { return at(out) * factor; });
}

template <class T>
void attend_one_by_one(Out<T> out, const Attention& attention) {
  const Sequences& queries = attention.queries;
  const Sequences& keys = attention.keys;
  const Index heads = attention.heads;
  const Index slices = keys.block_count(kKeySlice);
  const Index partial_size = round_up(2 * heads + out.cols, kPerLine<T>);
  const Buffer<T> partials(scratch_pool(), slices * queries.longest * partial_size);
  const auto partial_of = [&](Index slice, Index query) {
    T* start = partials.data() + (slice * queries.longest + query) * partial_size;
    return Partial<T>{start + out.cols, start + out.cols + heads, start};
  };

  const double cost =
      static_cast<double>(keys.rows) * static_cast<double>(attention.q.cols + out.cols);
  Workers<T>(slices, cost, heads * kKeySlice).run([&](Index slice, T* weights) {
    const Index sequence = keys.block(slice, kKeySlice).sequence;
    const Index keys_from = keys.block(slice, kKeySlice).first;
    const KeyMask mask = Head(attention, sequence, 0).mask();
    for (Index i = 0; i < mask.queries; ++i) {
      const Index key = std::max(keys_from, mask.first_key(i));
      const Index end = std::min(keys_from + kKeySlice, mask.end_of_keys(i));
      if (key >= end) continue;
      with_stored_type<T>(attention, [&]<class Stored>(Stored) {
        attend_to_slice<T, Stored>(partial_of(slice, i), attention, sequence, i, key, end, weights);
      });
    }
  });

  const Index size = attention.value_size();
  for_runs(out.rows * heads, ceil_div(keys.longest, kKeySlice) * size, [&](Index first, Index end) {
    for (Index item = first; item < end; ++item) {
      const Index row = item / heads;
      const Index head = item % heads;
      const Index sequence = queries.of_row(row);
      const Index query = row - queries.start(sequence);
      const KeyMask mask = Head(attention, sequence, 0).mask();
      const Index skipped = mask.first_key(query) / kKeySlice;
      const Index first_slice = keys.first_block(sequence, kKeySlice) + skipped;
      merge_slices(out.row(row) + head * size, head, size,
                   ceil_div(mask.end_of_keys(query), kKeySlice) - skipped,
                   [&](Index slice) { return partial_of(first_slice + slice, query); });
    }
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
