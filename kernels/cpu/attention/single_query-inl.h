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

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kKeySlice = 64;

template <class T, std::size_t kRows>
HWY_INLINE std::array<T, kRows> dot_products(const T* x, Rows<T, kRows> rows, Index count) {
  auto sums = array_of<kRows>([](std::size_t) LUMAT_INLINE { return Vec<T>(0); });
  const auto add = [&](auto read) LUMAT_INLINE {
    const Vec<T> factor = read(x);
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kRows; ++i) sums[i] = mul_add(factor, read(rows[i]), sums[i]);
  };
  Index col = 0;
  for (; col + kLanes<T> <= count; col += kLanes<T>) add(WholeAt{col});
  if (col < count)
    add([&](const T* row) LUMAT_INLINE { return load_first(row + col, count - col); });
  return join_lanes(sums, Plus());
}

// What a slice of keys gives a query: for each head a shift, the sum of exp(score - shift), and the
// values mixed with those weights.
template <class T>
struct Partial {
  T* shifts;
  T* sums;
  T* mixed;
};

// Calls work(head, kv_head) for each head.
template <class Work>
HWY_INLINE void for_heads(Index kv_heads, Index group, Work work) {
  for (Index kv_head = 0, head = 0; kv_head < kv_heads; ++kv_head) {
    for (Index member = 0; member < group; ++member) work(head++, kv_head);
  }
}

// `weights` is room for heads × kKeySlice.
template <class T>
HWY_NOINLINE void attend_to_slice(Partial<T> partial, const T* query, In<T> keys, In<T> values,
                                  const Attention& attention, T* weights) {
  constexpr Index kAtOnce = 4;
  const Index key_size = attention.key_size();
  const Index value_size = attention.value_size();
  const Index group = attention.group();
  // Past the end the last row repeats, with a weight of 0.
  const auto rows_at = [](In<T> matrix, Index first, Index col) LUMAT_INLINE {
    return array_of<kAtOnce>(
        [&](Index i) { return matrix.row(std::min(first + i, matrix.rows - 1)) + col; });
  };

  // A model's weights have pushed its cache out to memory since the last token.
  const auto prefetch_rows = [](In<T> matrix, Index first) LUMAT_INLINE {
    for (Index i = first; i < std::min(first + kAtOnce, matrix.rows); ++i) {
      for (Index col = 0; col < matrix.cols; col += kPerLine<T>)
        __builtin_prefetch(matrix.row(i) + col, 0, 2);
    }
  };

  for (Index key = 0; key < keys.rows; key += kAtOnce) {
    prefetch_rows(keys, key + kAtOnce);
    prefetch_rows(values, key);
    for_heads(attention.kv_heads, group, [&](Index head, Index kv_head) LUMAT_INLINE {
      const auto dots =
          dot_products(query + head * key_size, rows_at(keys, key, kv_head * key_size), key_size);
      std::copy(dots.begin(), dots.end(), weights + head * kKeySlice + key);
    });
  }

  const Vec<T> scale(attention.scale);
  for (Index head = 0; head < attention.heads; ++head) {
    T* scores = weights + head * kKeySlice;
    fill_row(scores, keys.rows, [&](auto at) LUMAT_INLINE { return at(scores) * scale; });
    const T shift = std::max(row_peaks(Rows<T, 1>{scores}, keys.rows)[0], -kLargest<T>);
    fill_row(scores, keys.rows, [&](auto at) LUMAT_INLINE {
      return math::exp_of_nonpositive(at(scores) - Vec<T>(shift));
    });
    std::fill(scores + keys.rows, scores + kKeySlice, T{0});
    partial.shifts[head] = shift;
    partial.sums[head] = static_cast<T>(row_sum(scores, kKeySlice).value());
  }

  std::fill_n(partial.mixed, attention.heads * value_size, T{0});
  for (Index key = 0; key < keys.rows; key += kAtOnce) {
    for_heads(attention.kv_heads, group, [&](Index head, Index kv_head) LUMAT_INLINE {
      const auto rows = rows_at(values, key, kv_head * value_size);
      const auto weight = array_of<kAtOnce>(
          [&](Index i) LUMAT_INLINE { return Vec<T>(weights[head * kKeySlice + key + i]); });
      T* mixed = partial.mixed + head * value_size;
      fill_row(mixed, value_size, [&](auto at) LUMAT_INLINE {
        Vec<T> sum = at(mixed);
        LUMAT_UNROLL
        for (Index i = 0; i < kAtOnce; ++i) sum = mul_add(weight[i], at(rows[i]), sum);
        return sum;
      });
    });
  }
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
  const In<T> q = attention.q;
  const In<T> k = attention.k;
  const In<T> v = attention.v;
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

  const double cost = static_cast<double>(k.rows) * static_cast<double>(q.cols + out.cols);
  Workers<T>(slices, cost, heads * kKeySlice).run([&](Index slice, T* weights) {
    const auto [sequence, first] = keys.block(slice, kKeySlice);
    const KeyMask mask = Head(attention, sequence, 0).mask();
    for (Index i = 0; i < mask.queries; ++i) {
      const Index count = mask.block(i, first, 1, kKeySlice).keys;
      if (count == 0) continue;
      const Index key = keys.start(sequence) + first;
      attend_to_slice(partial_of(slice, i), q.row(queries.start(sequence) + i),
                      k.some_rows(key, count), v.some_rows(key, count), attention, weights);
    }
  });

  const Index size = attention.value_size();
  for_runs(out.rows * heads, ceil_div(keys.longest, kKeySlice) * size, [&](Index first, Index end) {
    for (Index item = first; item < end; ++item) {
      const Index row = item / heads;
      const Index head = item % heads;
      const Index sequence = queries.of_row(row);
      const Index query = row - queries.start(sequence);
      const Index seen = Head(attention, sequence, 0).mask().keys_seen_by(query);
      const Index first_slice = keys.first_block(sequence, kKeySlice);
      merge_slices(out.row(row) + head * size, head, size, ceil_div(seen, kKeySlice),
                   [&](Index slice) { return partial_of(first_slice + slice, query); });
    }
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
