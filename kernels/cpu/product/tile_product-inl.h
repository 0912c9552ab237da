// The matrix product on one thread, without locks or scratch memory, so that a task of another
// kernel can call it. Its core keeps a tile of 6 rows and 2 or 4 vectors of the result in
// registers.
#if defined(LUMAT_TILE_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_TILE_PRODUCT_INL_H
#undef LUMAT_TILE_PRODUCT_INL_H
#else
#define LUMAT_TILE_PRODUCT_INL_H
#endif

#include <tuple>

#include "kernels/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kTileHeight = 6;
template <class T>
inline constexpr Index kPanelWidth = 2 * kLanes<T>;
// AVX-512 has the registers for a tile of two panels, which needs fewer loads for each product.
inline constexpr int kMostPanels = HWY_MAX_BYTES == 64 ? 2 : 1;

// The largest piece that cuts `length` into equal ones of at most `most`, in multiples of `step`.
inline Index even_piece(Index length, Index most, Index step) {
  return round_up(ceil_div(length, ceil_div(length, most)), step);
}

// A factor, transposed or not: element (i, j) is data[i·row_step + j·col_step], and a step is 1.
template <class T>
struct Factor {
  const T* data;
  Index rows;
  Index cols;
  Index row_step;
  Index col_step;

  static Factor of(In<T> matrix, bool transpose = false) {
    const Factor plain{matrix.data, matrix.rows, matrix.cols, matrix.stride, 1};
    return transpose ? plain.transposed() : plain;
  }
  Factor transposed() const { return {data, cols, rows, col_step, row_step}; }
  // As much of that block as there is.
  Factor block(Index row, Index col, Index most_rows, Index most_cols) const {
    return {data + row * row_step + col * col_step, std::min(most_rows, rows - row),
            std::min(most_cols, cols - col), row_step, col_step};
  }
};

// How a sum of products becomes the result: alpha·sum + beta·out + bias. With a beta of 0, `out` is
// not read. `bias` is a row, or null.
template <class T>
struct Epilogue {
  T alpha = 1;
  T beta = 0;
  const T* bias = nullptr;

  // For the columns from `col` on, and the part of the sums that starts at `depth`.
  HWY_INLINE Epilogue at(Index col, Index depth) const {
    if (depth > 0) return {alpha, 1, nullptr};
    return {alpha, beta, bias == nullptr ? nullptr : bias + col};
  }

  // Finishes out[col] to out[col + count - 1], which are at most one vector.
  HWY_INLINE void store_sums(Vec<T> sums, T* out, Index col, Index count) const {
    const bool is_whole = count == kLanes<T>;
    const auto read = [&](const T* row) LUMAT_INLINE {
      return is_whole ? load(row + col) : load_first(row + col, count);
    };
    Vec<T> value = sums * Vec<T>(alpha);
    if (beta != 0) value = mul_add(read(out), Vec<T>(beta), value);
    if (bias != nullptr) value = value + read(bias);
    is_whole ? store(value, out + col) : store_first(value, out + col, count);
  }

  HWY_INLINE void store_row(const T* sums, T* out, Index count) const {
    Index col = 0;
    for (; col + kLanes<T> <= count; col += kLanes<T>)
      store_sums(load(sums + col), out, col, kLanes<T>);
    if (col < count) store_sums(load_first(sums + col, count - col), out, col, count - col);
  }
};

// The right factor, cut into panels of kPanelWidth columns. The last is padded to that width.
template <class T>
struct Panels {
  const T* data;
  Index row_step;
  Index panel_step;

  // The panels from column `col` on, where one starts.
  HWY_INLINE Panels from(Index col) const {
    return {data + col / kPanelWidth<T> * panel_step, row_step, panel_step};
  }
};

// kTileHeight rows, or null, to prefetch while the first panel is multiplied.
struct Upcoming {
  const void* data = nullptr;
  Index row_bytes = 0;
  Index element_bytes = 0;
};

// The sums of kRows rows and kPanels panels.
template <class T, int kRows, int kPanels>
struct Tile {
  static constexpr int kVectors = 2 * kPanels;
  Vec<T> sums[kRows][kVectors];

  HWY_INLINE Tile() {
    for_each_sum([](Vec<T>& sum, int, Index) LUMAT_INLINE { sum = Vec<T>(0); });
  }

  // Calls work(sum, row, first column).
  template <class Work>
  HWY_INLINE void for_each_sum(Work work) {
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      LUMAT_UNROLL
      for (int v = 0; v < kVectors; ++v) work(sums[i][v], i, v * kLanes<T>);
    }
  }

  // Adds the products of `depth` columns of `a` and rows of `b`, and moves both past them.
  HWY_INLINE void add_products(Factor<T>& a, Panels<T>& b, Index depth) {
#pragma GCC unroll 2
    for (Index k = 0; k < depth; ++k, a.data += a.col_step, b.data += b.row_step) {
      Vec<T> right[kVectors];
      LUMAT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        right[v] = load(b.data + v / 2 * b.panel_step + v % 2 * kLanes<T>);
      for_each_sum([&](Vec<T>& sum, int i, Index col) LUMAT_INLINE {
        sum = mul_add(Vec<T>(a.data[i * a.row_step]), right[col / kLanes<T>], sum);
      });
    }
  }
};

template <int kRows, int kPanels, class T>
HWY_NOINLINE void multiply_tiles_of(const Out<T>& result, const Factor<T>& left,
                                    const Panels<T>& right, const Epilogue<T>& finish,
                                    const Upcoming& upcoming) {
  constexpr Index kWidth = kPanels * kPanelWidth<T>;
  // Copies stay in registers, which no store can change.
  const auto [out, whole_a, whole_b, epilogue] = std::tuple(result, left, right, finish);
  for (Index col = 0; col < out.cols; col += kWidth) {
    Tile<T, kRows, kPanels> tile;
    Factor<T> a = whole_a;
    Panels<T> b = whole_b.from(col);
    Index k = 0;
    for (; col == 0 && upcoming.data != nullptr && k + kPerLine<T> <= a.cols; k += kPerLine<T>) {
      const char* ahead = static_cast<const char*>(upcoming.data) + k * upcoming.element_bytes;
      for (int i = 0; i < kTileHeight; ++i)
        __builtin_prefetch(ahead + i * upcoming.row_bytes, 0, 2);
      tile.add_products(a, b, kPerLine<T>);
    }
    tile.add_products(a, b, a.cols - k);

    if (kPanels > 1 || col + kWidth <= out.cols) {
      tile.for_each_sum([&](Vec<T> sum, int i, Index j) LUMAT_INLINE {
        epilogue.store_sums(sum, out.row(i), col + j, kLanes<T>);
      });
      continue;
    }
    T edge[kRows][kWidth];
    tile.for_each_sum([&](Vec<T> sum, int i, Index j) LUMAT_INLINE { store(sum, edge[i] + j); });
#pragma GCC unroll 1
    for (int i = 0; i < kRows; ++i)
      epilogue.at(col, 0).store_row(edge[i], out.row(i) + col, out.cols - col);
  }
}

// out = a·b, finished by the epilogue, for an `a` of up to kTileHeight rows.
template <class T>
HWY_INLINE void multiply_tiles(const Out<T>& out, const Factor<T>& a, const Panels<T>& b,
                               const Epilogue<T>& epilogue, const Upcoming& upcoming = {}) {
  static constexpr std::array kByRows{multiply_tiles_of<1, 1, T>, multiply_tiles_of<2, 1, T>,
                                      multiply_tiles_of<3, 1, T>, multiply_tiles_of<4, 1, T>,
                                      multiply_tiles_of<5, 1, T>, multiply_tiles_of<6, 1, T>};
  constexpr Index kWide = kMostPanels * kPanelWidth<T>;
  const Index wide = kMostPanels > 1 && a.rows == kTileHeight ? out.cols / kWide * kWide : 0;
  if (wide == 0) return kByRows[a.rows - 1](out, a, b, epilogue, upcoming);
  const Out<T> whole_tiles{out.data, out.rows, wide, out.stride};
  const Out<T> rest{out.data + wide, out.rows, out.cols - wide, out.stride};
  multiply_tiles_of<kTileHeight, kMostPanels>(whole_tiles, a, b, epilogue, upcoming);
  if (rest.cols > 0) kByRows.back()(rest, a, b.from(wide), epilogue.at(wide, 0), {});
}

// Copies b into gap-free panels.
template <class T>
HWY_NOINLINE Panels<T> pack_panels(T* packed, const Factor<T>& b) {
  constexpr Index kN = kLanes<T>;
  constexpr Index kWidth = kPanelWidth<T>;
  const Index panel_size = b.rows * kWidth;
  const Index whole = b.cols / kWidth * kWidth;
  T* last = packed + whole * b.rows;
  if (whole < b.cols) std::fill_n(last, panel_size, T{0});
  if (b.col_step != 1) {
    for (Index col = 0; col < b.cols; col += kWidth) {
      const Factor<T> panel = b.block(0, col, b.rows, kWidth);
      transpose_tile<T>(packed + col * b.rows, kWidth,
                        {panel.data, panel.cols, panel.rows, panel.col_step});
    }
    return {packed, kWidth, panel_size};
  }
  // A few rows at a time, so that both the reads and the writes are runs of cache lines.
  constexpr Index kRowsAtOnce = 8;
  const auto [data, rows, cols, row_step, col_step] = b;
  for (Index first = 0; first < rows; first += kRowsAtOnce) {
    const Index end = std::min(first + kRowsAtOnce, rows);
    for (Index col = 0; col < whole; col += kWidth) {
      for (Index k = first; k < end; ++k) {
        const T* from = data + k * row_step + col;
        T* to = packed + col * rows + k * kWidth;
        store(load(from), to);
        store(load(from + kN), to + kN);
      }
    }
    for (Index k = first; k < end; ++k)
      std::copy_n(data + k * row_step + whole, cols - whole, last + k * kWidth);
  }
  return {packed, kWidth, panel_size};
}

// The rows of `a` that are packed together, which makes whole cache lines of a transposed one.
inline constexpr Index kBandHeight = 8 * kTileHeight;

// Copies a band of a transposed factor, whose columns may else all fall into a few sets of the
// cache. It returns the sum of each row as well.
template <class T>
HWY_NOINLINE std::array<T, kBandHeight> pack_band(T* HWY_RESTRICT packed, const Factor<T>& a) {
  constexpr Index kN = kLanes<T>;
  Vec<T> sums[kBandHeight / kN];
  std::fill(std::begin(sums), std::end(sums), Vec<T>(0));
  const auto copy = [&, a](auto read) LUMAT_INLINE {
    for (Index k = 0; k < a.cols; ++k) {
      LUMAT_UNROLL
      for (Index i = 0; i < kBandHeight; i += kN) {
        const Vec<T> values = read(a.data + k * a.col_step, i);
        store(values, packed + k * kBandHeight + i);
        sums[i / kN] = sums[i / kN] + values;
      }
    }
  };
  if (a.rows == kBandHeight) {
    copy([](const T* column, Index i) LUMAT_INLINE { return load(column + i); });
  } else {
    copy([rows = a.rows](const T* column, Index i) LUMAT_INLINE {
      if (i + kN <= rows) return load(column + i);
      return i < rows ? load_first(column + i, rows - i) : Vec<T>(0);
    });
  }
  std::array<T, kBandHeight> row_sums;
  for (Index i = 0; i < kBandHeight; i += kN) store(sums[i / kN], row_sums.data() + i);
  return row_sums;
}

// out = a·b, finished by the epilogue. It packs the factors a block at a time, on the stack. For a
// transposed `a`, `row_sums` may ask for the sum of each of its rows.
template <class T>
HWY_NOINLINE void multiply_serially(const Out<T>& out, const Factor<T>& a, const Factor<T>& b,
                                    const Epilogue<T>& epilogue = {}, T* row_sums = nullptr) {
  constexpr Index kMostDepth = 128;
  constexpr Index kMostWidth = 1024 / sizeof(T);
  alignas(64) T packed[kMostDepth * kMostWidth];
  alignas(64) T packed_band[kMostDepth * kBandHeight];
  const Index depth = even_piece(b.rows, kMostDepth, 1);
  const Index width = even_piece(b.cols, kMostWidth, kPanelWidth<T>);
  const bool packs_bands = row_sums != nullptr || (a.col_step != 1 && b.cols > 2 * kPanelWidth<T>);
  for (Index j = 0; j < out.cols; j += width) {
    for (Index k = 0; k < a.cols; k += depth) {
      const Factor<T> block = b.block(k, j, depth, width);
      const Panels<T> panels = pack_panels(packed, block);
      for (Index top = 0; top < out.rows; top += kBandHeight) {
        Factor<T> band = a.block(top, k, kBandHeight, depth);
        if (packs_bands) {
          const auto sums = pack_band(packed_band, band);
          band = {packed_band, band.rows, band.cols, 1, kBandHeight};
          for (Index i = 0; row_sums != nullptr && j == 0 && i < band.rows; ++i)
            row_sums[top + i] = k == 0 ? sums[i] : row_sums[top + i] + sums[i];
        }
        for (Index i = 0; i < band.rows; i += kTileHeight) {
          const Factor<T> rows = band.block(i, 0, kTileHeight, depth);
          multiply_tiles<T>({out.row(top + i) + j, rows.rows, block.cols, out.stride}, rows, panels,
                            epilogue.at(j, k));
        }
      }
    }
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
