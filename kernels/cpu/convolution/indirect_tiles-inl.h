// The tiles of tile_product-inl.h, for a left factor whose elements are found through two tables.
#if defined(LUMAT_INDIRECT_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_INDIRECT_TILES_INL_H
#undef LUMAT_INDIRECT_TILES_INL_H
#else
#define LUMAT_INDIRECT_TILES_INL_H
#endif

#include <span>

#include "kernels/cpu/product/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// A `b` of so many elements stays in the first-level cache.
template <class T>
inline constexpr Index kMostIndirectSize = (288 * kPanelWidth<T>);

// a·b, for a `b` of up to kMostPanels. a(i, k) is a[rows[i] + cols[k]], and row i of the result
// starts at out + out_rows[i]. If `is_depthwise`, there is one panel, and column j of the result
// reads `a` j elements further on.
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

// `count` rows from `first` on, kVectors wide. A tile with more rows than that repeats the last.
template <int kRows, int kVectors, bool kDepthwise, class T>
HWY_NOINLINE void multiply_indirect_tile(const IndirectProduct<T>& product, const T* panel,
                                         const T* bias, Index first, Index count) {
  constexpr Index kN = kLanes<T>;
  const T* rows[kRows];
  Vec<T> sums[kRows][kVectors];
  const auto for_each_sum = [](auto work) LUMAT_INLINE {
    LUMAT_UNROLL
    for (int k = 0; k < kRows * kVectors; ++k) work(k / kVectors, k % kVectors);
  };
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i)
    rows[i] = product.a + product.rows[first + std::min<Index>(i, count - 1)];
  for_each_sum([&](int i, int v) LUMAT_INLINE { sums[i][v] = Vec<T>(0); });

  const Index* end = product.cols + product.b.rows;
  const Index panel_step = product.b.rows * kPanelWidth<T>;
#pragma GCC unroll 2
  for (const Index* col = product.cols; col != end; ++col, panel += kPanelWidth<T>) {
    for_each_sum([&](int i, int v) LUMAT_INLINE {
      const T* element = rows[i] + *col;
      const Vec<T> value = kDepthwise ? load(element + v * kN) : Vec<T>(*element);
      sums[i][v] = mul_add(value, load(panel + v / 2 * panel_step + v % 2 * kN), sums[i][v]);
    });
  }

  T* const out = product.out;
  const Index* const out_rows = product.out_rows + first;
  const bool adds_to_out = product.adds_to_out;
  if (count == kRows && product.b.cols == kVectors * kN) {
    return for_each_sum([&](int i, int v) LUMAT_INLINE {
      T* row = out + out_rows[i];
      store(sums[i][v] + load((adds_to_out ? row : bias) + v * kN), row + v * kN);
    });
  }
  T edge[kRows][kVectors * kN];
  for_each_sum([&](int i, int v) LUMAT_INLINE { store(sums[i][v], edge[i] + v * kN); });
#pragma GCC unroll 1
  for (Index i = 0; i < count; ++i) {
    T* row = out + out_rows[i];
    Epilogue<T>{.bias = adds_to_out ? row : bias}.store_row(edge[i], row, product.b.cols);
  }
}

// For tiles of five rows and of six.
template <int kVectors, bool kDepthwise, class T>
inline constexpr std::array kIndirectTiles{multiply_indirect_tile<5, kVectors, kDepthwise, T>,
                                           multiply_indirect_tile<6, kVectors, kDepthwise, T>};

// `upcoming` is the next call's b, which is prefetched between the tiles.
template <class T>
HWY_NOINLINE void multiply_indirect(const IndirectProduct<T>& product, In<T> upcoming = {}) {
  const auto& multiply_tile = product.is_depthwise ? kIndirectTiles<2, true, T>
                              : product.b.cols > kPanelWidth<T>
                                  ? kIndirectTiles<2 * kMostPanels, false, T>
                              : product.b.cols > kLanes<T> ? kIndirectTiles<2, false, T>
                                                           : kIndirectTiles<1, false, T>;
  alignas(64) T panel[kMostIndirectSize<T>];
  pack_panels(panel, product.b);
  T bias[kMostPanels * kPanelWidth<T>] = {};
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
      if (ahead_col < upcoming.cols) continue;
      ahead_col = 0;
      ++ahead_row;
    }
    const bool is_tall = tile < tall_tiles;
    const Index count = std::min<Index>(is_tall ? 6 : 5, rows - first);
    multiply_tile[is_tall](product, panel, bias, first, count);
    first += count;
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
