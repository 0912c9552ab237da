// The tiles of tile_product-inl.h, for a left factor whose elements are found through two tables.
#if defined(LUMAT_INDIRECT_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_INDIRECT_TILES_INL_H
#undef LUMAT_INDIRECT_TILES_INL_H
#else
#define LUMAT_INDIRECT_TILES_INL_H
#endif

#include <span>

#include "kernels/cpu/helpers/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// A panel of this depth stays in the first-level cache.
inline constexpr Index kMostIndirectDepth = 288;

// a·b, for a `b` of one panel. a(i, k) is a[rows[i] + cols[k]], and row i of the result starts at
// out + out_rows[i]. If `is_depthwise`, column j of the result reads `a` j elements further on.
template <class T>
struct IndirectProduct {
  T* out;
  const Index* out_rows;
  const T* a;
  std::span<const Index> rows;
  const Index* cols;
  Factor<T> b;
  const T* bias;  // or null
  bool adds_to_out;
  bool is_depthwise;
};

// `count` rows from `first` on. A tile with more rows than that repeats the last.
template <int kRows, bool kDepthwise, class T>
HWY_NOINLINE void multiply_indirect_tile(const IndirectProduct<T>& product, const T* panel,
                                         const T* bias, Index first, Index count) {
  constexpr Index kN = kLanes<T>;
  const T* rows[kRows];
  Vec<T> sums[kRows][2];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    rows[i] = product.a + product.rows[first + std::min<Index>(i, count - 1)];
    sums[i][0] = sums[i][1] = Vec<T>(0);
  }
  const Index* end = product.cols + product.b.rows;
#pragma GCC unroll 2
  for (const Index* col = product.cols; col != end; ++col, panel += 2 * kN) {
    const Vec<T> left = load(panel);
    const Vec<T> right = load(panel + kN);
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const T* element = rows[i] + *col;
      const Vec<T> value = kDepthwise ? load(element) : Vec<T>(*element);
      sums[i][0] = mul_add(value, left, sums[i][0]);
      sums[i][1] = mul_add(kDepthwise ? load(element + kN) : value, right, sums[i][1]);
    }
  }

  const auto [out, out_rows, adds_to_out] =
      std::tuple(product.out, product.out_rows + first, product.adds_to_out);
  if (count == kRows && product.b.cols == 2 * kN) {
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      T* row = out + out_rows[i];
      const T* addend = adds_to_out ? row : bias;
      store(sums[i][0] + load(addend), row);
      store(sums[i][1] + load(addend + kN), row + kN);
    }
    return;
  }
  T edge[kRows][2 * kN];
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    store(sums[i][0], edge[i]);
    store(sums[i][1], edge[i] + kN);
  }
#pragma GCC unroll 1
  for (Index i = 0; i < count; ++i) {
    T* row = out + out_rows[i];
    Epilogue<T>{.bias = adds_to_out ? row : bias}.store_row(edge[i], row, product.b.cols);
  }
}

// `upcoming` is the next call's b, which is prefetched between the tiles.
template <class T>
HWY_NOINLINE void multiply_indirect(const IndirectProduct<T>& product, In<T> upcoming = {}) {
  static constexpr std::array kTiles{
      std::array{multiply_indirect_tile<5, false, T>, multiply_indirect_tile<6, false, T>},
      std::array{multiply_indirect_tile<5, true, T>, multiply_indirect_tile<6, true, T>}};
  alignas(64) T panel[kMostIndirectDepth * kPanelWidth<T>];
  pack_panels(panel, product.b);
  T bias[kPanelWidth<T>] = {};
  if (product.bias != nullptr) std::copy_n(product.bias, product.b.cols, bias);

  // Tiles of six rows and then of five leave no short one, which would wait on its own sums.
  const Index rows = std::ssize(product.rows);
  const Index tiles = ceil_div(rows, kTileHeight);
  const Index tall_tiles = rows - 5 * tiles;
  const Index lines_per_tile =
      ceil_div(upcoming.rows * ceil_div(upcoming.cols, kPerLine<T>), tiles);
  Index ahead_row = 0;
  Index ahead_col = 0;
  for (Index tile = 0, first = 0; tile < tiles; ++tile) {
    for (Index line = 0; line < lines_per_tile && ahead_row < upcoming.rows; ++line) {
      __builtin_prefetch(&upcoming.at(ahead_row, ahead_col), 0, 2);
      ahead_col += kPerLine<T>;
      if (ahead_col >= upcoming.cols) ahead_col = 0, ++ahead_row;
    }
    const bool is_tall = tile < tall_tiles;
    const Index count = std::min<Index>(is_tall ? 6 : 5, rows - first);
    kTiles[product.is_depthwise][is_tall](product, panel, bias, first, count);
    first += count;
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
