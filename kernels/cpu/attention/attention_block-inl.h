// The products of attention for a block of queries and a block of keys. Scores have a row for each
// key and a lane for each query, so softmax needs no sums across lanes, and the keys no packing.
#if defined(LUMAT_ATTENTION_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ATTENTION_BLOCK_INL_H
#undef LUMAT_ATTENTION_BLOCK_INL_H
#else
#define LUMAT_ATTENTION_BLOCK_INL_H
#endif

#include "kernels/common/attention/attention.h"
#include "kernels/cpu/product/tile_product-inl.h"
#include "kernels/cpu/simd/prefetcher.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kQueryBlock = 256;
inline constexpr Index kKeyBlock = 128;

// The padding keeps a column of scores from crowding into a few sets of the cache.
template <class T>
inline constexpr Index kScoreStride = kQueryBlock + kPerLine<T>;
template <class T>
inline constexpr Index kScoresSize = (kKeyBlock * kScoreStride<T>);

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
  // The start of the first block of keys that a query sees.
  Index first_key() const { return mask.first_key(0) / kKeyBlock * kKeyBlock; }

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

// Roughly the work of the forward pass, in elements.
inline double cost_of(const Attention& attention) {
  return static_cast<double>(attention.q.rows * attention.q.cols) *
         static_cast<double>(std::min(attention.keys.longest, attention.window));
}

// Room for a block of rows as panels, whether they are transposed or not.
template <class T>
Index packed_size(Index head_size) {
  return std::max(kQueryBlock, kKeyBlock) * round_up(head_size, kPanelWidth<T>);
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

// Calls work(first, height) on tiles of rows. The height is 6, 4, 2 or 1, and the low ones are
// slow.
template <class Work>
HWY_INLINE void for_row_tiles(Index count, Index most, Work work) {
  for (Index first = 0, height = 0; first < count; first += height) {
    const Index even = (count - first) / 2 * 2;
    height = std::clamp<Index>(even == 8 ? 4 : even, 1, most);
    work(first, height);
  }
}

enum class Storing : std::uint8_t { replace, add };

// The sums here are short, so multiply_tiles' general epilogue would cost up to a tenth.
template <int kRows, class T>
HWY_NOINLINE void multiply_whole_panels(T* out, Index stride, Index count, const Factor<T>& left,
                                        const Panels<T>& right, Storing storing) {
  // Read field by field: a copy of the whole would wait for the caller's stores.
  const Factor<T> whole_a{left.data, kRows, left.cols, left.row_step, left.col_step};
  const T* panels = right.data;
  const Index panel_step = right.panel_step;
  for (Index number = 0; number < count; ++number, out += kPanelWidth<T>) {
    Tile<T, kRows, 1> tile;
    Factor<T> a = whole_a;
    Panels<T> b{panels + number * panel_step, kPanelWidth<T>, 0};
    tile.add_products(a, b, a.cols);
    if (storing == Storing::add) {
      tile.for_each_sum([&](Vec<T>& sum, int i, Index j)
                            LUMAT_INLINE { sum = sum + load(out + i * stride + j); });
    }
    tile.for_each_sum([&](Vec<T> sum, int i, Index j)
                          LUMAT_INLINE { store(sum, out + i * stride + j); });
  }
}

// Stores or adds a·b, where `a` is one of for_row_tiles' tiles, and the panels are gap-free.
template <class T>
HWY_INLINE void multiply_tile_row(Out<T> out, Factor<T> a, Panels<T> b, Storing storing) {
  static constexpr std::array kByHalfRows{multiply_whole_panels<1, T>, multiply_whole_panels<2, T>,
                                          multiply_whole_panels<4, T>, multiply_whole_panels<6, T>};
  const auto multiply = kByHalfRows[a.rows / 2];
  constexpr Index kWidth = kPanelWidth<T>;
  const Index whole = out.cols / kWidth;
  multiply(out.data, out.stride, whole, a, b, storing);
  if (out.cols % kWidth == 0) return;
  T edge[kTileHeight * kWidth];
  b.data += whole * b.panel_step;
  multiply(edge, kWidth, 1, a, b, Storing::replace);
  const Epilogue<T> epilogue{1, storing == Storing::add ? T{1} : T{0}};
  for (Index i = 0; i < a.rows; ++i) {
    epilogue.store_row(edge + i * kWidth, out.row(i) + whole * kWidth, out.cols % kWidth);
  }
}

// scores = keys·queriesᵀ, at least where the mask allows.
template <class T>
HWY_NOINLINE void score_block(T* scores, In<T> keys, Panels<T> queries, KeyMask mask,
                              Prefetcher<T>& upcoming) {
  constexpr Index kWidth = kPanelWidth<T>;
  for_row_tiles(mask.keys, kTileHeight, [&](Index key, Index height) {
    upcoming.advance();
    const Index panel = mask.first_query(key) / kWidth;
    const Index width = round_up(mask.end_of_queries(key + height - 1), kWidth) - panel * kWidth;
    multiply_tile_row<T>(
        {scores + key * kScoreStride<T> + panel * kWidth, height, width, kScoreStride<T>},
        Factor<T>::of(keys.some_rows(key, height)),
        {queries.data + panel * queries.panel_step, kWidth, queries.panel_step}, Storing::replace);
  });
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

// Stores or adds weightsᵀ·rows, where `out` has a row for each query and `rows` one for each key.
template <class T>
HWY_NOINLINE void mix_keys(Out<T> out, const T* weights, In<T> rows, T* room, KeyMask mask,
                           Storing storing, Prefetcher<T>& upcoming) {
  const Panels<T> panels = pack_panels(room, Factor<T>::of(rows));
  // A tile gives a weight of 0 to the keys that only some of its queries see, and 0·NaN is NaN.
  const Index common = mask.end_of_keys(0);
  const bool is_safe = are_finite(rows.some_rows(common, mask.keys - common)) &&
                       are_finite(rows.some_rows(0, mask.first_key(mask.queries - 1)));
  const Index most = is_safe ? kTileHeight : 1;
  for_row_tiles(mask.queries, most, [&](Index query, Index height) {
    upcoming.advance();
    const Index key = mask.first_key(query);
    const Index depth = mask.end_of_keys(query + height - 1) - key;
    multiply_tile_row<T>(
        out.some_rows(query, height),
        {weights + key * kScoreStride<T> + query, height, depth, 1, kScoreStride<T>},
        {panels.data + key * panels.row_step, panels.row_step, panels.panel_step}, storing);
  });
}

// Stores or adds weights·rows, where `out` has a row for each key and `rows` one for each query.
template <class T>
HWY_NOINLINE void mix_queries(Out<T> out, const T* weights, Panels<T> rows, KeyMask mask,
                              Storing storing, Prefetcher<T>& upcoming) {
  for_row_tiles(mask.keys, kTileHeight, [&](Index key, Index height) {
    upcoming.advance();
    const Index query = mask.first_query(key);
    const Index depth = mask.end_of_queries(key + height - 1) - query;
    multiply_tile_row<T>(
        out.some_rows(key, height),
        {weights + key * kScoreStride<T> + query, height, depth, kScoreStride<T>, 1},
        {rows.data + query * rows.row_step, rows.row_step, rows.panel_step}, storing);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
