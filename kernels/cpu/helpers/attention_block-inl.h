// The products of attention for a block of queries and a block of keys. Scores have a row for each
// key and a lane for each query, so softmax needs no sums across lanes, and the keys no packing.
#if defined(LUMAT_ATTENTION_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ATTENTION_BLOCK_INL_H
#undef LUMAT_ATTENTION_BLOCK_INL_H
#else
#define LUMAT_ATTENTION_BLOCK_INL_H
#endif

#include "kernels/attention.h"
#include "kernels/cpu/helpers/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kQueryBlock = 128;
inline constexpr Index kKeyBlock = 128;

// The padding keeps a column of scores from crowding into a few sets of the cache.
template <class T>
inline constexpr Index kScoreStride = kQueryBlock + kPerLine<T>;
template <class T>
inline constexpr Index kScoresSize = kKeyBlock* kScoreStride<T>;

// Room for a block of rows as panels, whether they are transposed or not.
template <class T>
Index packed_size(Index head_size) {
  return std::max(kQueryBlock, kKeyBlock) * round_up(head_size, kPanelWidth<T>);
}

// Calls work(first, height) on tiles of rows. Few are under four high, which would stall.
template <class Work>
HWY_INLINE void for_row_tiles(Index count, Index most, Work work) {
  for (Index first = 0, height = 0; first < count; first += height) {
    const Index left = count - first;
    height = left > most && left < 2 * most ? (left + 1) / 2 : std::min(left, most);
    work(first, height);
  }
}

// scores = scale·keys·queriesᵀ, at least where the mask allows.
template <class T>
HWY_NOINLINE void score_block(T* scores, In<T> keys, Panels<T> queries, KeyMask mask, T scale) {
  constexpr Index kWidth = kPanelWidth<T>;
  for_row_tiles(mask.keys, kTileHeight, [&](Index key, Index height) {
    const Index panel = mask.first_query_seeing(key) / kWidth;
    const Index width = round_up(mask.queries, kWidth) - panel * kWidth;
    multiply_tiles<T>(
        {scores + key * kScoreStride<T> + panel * kWidth, height, width, kScoreStride<T>},
        Factor<T>::of(keys.some_rows(key, height)),
        {queries.data + panel * queries.panel_step, queries.row_step, queries.panel_step}, {scale});
  });
}

// Sets the masked scores of the vector of queries from `query` on to `filler`, as far as a tile of
// the products below may read them. Returns how many keys that makes.
template <class T>
HWY_INLINE Index mask_scores(T* scores, Index query, KeyMask mask, T filler) {
  const Index end = mask.keys_seen_by(query + kLanes<T> + kTileHeight - 2);
  for (Index key = mask.keys_seen_by(query); key < end; ++key) {
    T* at = scores + key * kScoreStride<T> + query;
    const Index blind = std::min(key - mask.lead - query, kLanes<T>);
    store(select(hn::FirstN(Tag<T>(), blind), Vec<T>(filler), load(at)), at);
  }
  return end;
}

template <class T>
HWY_INLINE bool are_finite(In<T> rows) {
  Mask<T> saw_nan = hn::FirstN(Tag<T>(), 0);
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index col = 0; col < rows.cols; col += kLanes<T>) {
      const Vec<T> x = col + kLanes<T> <= rows.cols
                           ? load(rows.row(i) + col)
                           : load_first(rows.row(i) + col, rows.cols - col);
      saw_nan = hn::Or(saw_nan, is_nan(x - x));
    }
  }
  return hn::AllFalse(Tag<T>(), saw_nan);
}

// out = beta·out + weightsᵀ·rows, where `out` has a row for each query and `rows` one for each key.
template <class T>
HWY_NOINLINE void mix_keys(Out<T> out, const T* weights, In<T> rows, T* room, KeyMask mask,
                           T beta) {
  const Panels<T> panels = pack_panels(room, Factor<T>::of(rows));
  // A tile gives a weight of 0 to the keys that only its later queries see, and 0·NaN is NaN.
  const Index common = mask.keys_seen_by(0);
  const Index most = are_finite(rows.some_rows(common, mask.keys - common)) ? kTileHeight : 1;
  for_row_tiles(mask.queries, most, [&](Index query, Index height) {
    const Index depth = mask.keys_seen_by(query + height - 1);
    multiply_tiles<T>(out.some_rows(query, height),
                      {weights + query, height, depth, 1, kScoreStride<T>}, panels, {1, beta});
  });
}

// out += weights·rows, where `out` has a row for each key and `rows` one for each query.
template <class T>
HWY_NOINLINE void mix_queries(Out<T> out, const T* weights, Panels<T> rows, KeyMask mask) {
  for_row_tiles(mask.keys, kTileHeight, [&](Index key, Index height) {
    const Index query = mask.first_query_seeing(key);
    multiply_tiles<T>(
        out.some_rows(key, height),
        {weights + key * kScoreStride<T> + query, height, mask.queries - query, kScoreStride<T>, 1},
        {rows.data + query * rows.row_step, rows.row_step, rows.panel_step}, {1, 1});
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
