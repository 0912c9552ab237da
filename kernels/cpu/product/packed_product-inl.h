// Products on all threads. The smaller factor is packed into panels, and the larger is read where
// it lies, six rows at a time. So weights need no packing; compact ones are widened on the way.
#if defined(LUMAT_PACKED_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_PACKED_PRODUCT_INL_H
#undef LUMAT_PACKED_PRODUCT_INL_H
#else
#define LUMAT_PACKED_PRODUCT_INL_H
#endif

#include "kernels/cpu/product/follow_ups.h"
#include "kernels/cpu/product/tile_product-inl.h"
#include "kernels/cpu/simd/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Multiplications that take as long as one element of cheap work.
inline constexpr Index kProductsPerElement = 8;

// One block of the depth: all rows of `a`, and the panels of b.
template <class T, class Stored>
struct PackedProduct {
  static constexpr Index kWidth = kPanelWidth<T>;
  static constexpr Index kMostDepth = 4096 / sizeof(T);
  static constexpr Index kMostCols = 256;
  // Of the panels that one pass over the rows uses, which stay in the second-level cache.
  static constexpr Index kPanelBytes = 256 << 10;
  // The tiles that are transposed together, which makes whole cache lines of the result.
  static constexpr Index kBatchRows = 8 * kTileHeight;

  Out<T> out;
  Factor<Stored> a;
  const T* panels;
  Index cols;
  Epilogue<T> epilogue;
  bool transposes;  // whether `out` takes (a·b)ᵀ
  FollowUps follow_ups;

  void multiply_rows(Index first, Index end) const {
    const Index fitting = kPanelBytes / Index{sizeof(T)} / a.cols / kWidth * kWidth;
    const Index width =
        even_piece(cols, transposes ? std::min(fitting, kMostCols) : fitting, kWidth);
    for (Index col = 0; col < cols; col += width) {
      for (Index row = first; row < end; row += kBatchRows) {
        const Index rows = std::min(kBatchRows, end - row);
        const Index count = std::min(width, cols - col);
        multiply_batch(row, col, rows, count);
        transposes ? follow_up(follow_ups, col, row, count, rows)
                   : follow_up(follow_ups, row, col, rows, count);
      }
    }
  }

 private:
  HWY_INLINE void multiply_batch(Index row, Index col, Index rows, Index count) const {
    if (!transposes)
      return sum_into({out.row(row) + col, rows, count, out.stride}, row, col, epilogue.at(col, 0));
    alignas(64) T sums[kBatchRows * kMostCols];
    alignas(64) T turned[kMostCols * kBatchRows];
    const Index stride = round_up(count, kWidth);
    for (Index j = 0; j < count; ++j) {
      for (Index i = 0; i < rows; i += kPerLine<T>)
        __builtin_prefetch(out.row(col + j) + row + i, 1, 2);
    }
    sum_into({sums, rows, stride, stride}, row, col, {});
    transpose_tile<T>(turned, kBatchRows, {sums, rows, count, stride});
    const Epilogue<T> finish = epilogue.at(row, 0);
    for (Index j = 0; j < count; ++j)
      finish.store_row(turned + j * kBatchRows, out.row(col + j) + row, rows);
  }

  HWY_NOINLINE void sum_into(const Out<T>& block, Index row, Index col,
                             const Epilogue<T>& finish) const {
    [[maybe_unused]] alignas(64)
        T widened[kIs16Bits<Stored> ? kTileHeight * (kMostDepth + kWidth) : 1];
    for (Index i = 0; i < block.rows; i += kTileHeight) {
      const Factor<Stored> stored =
          a.block(row + i, 0, std::min(kTileHeight, block.rows - i), a.cols);
      Factor<T> rows;
      if constexpr (kIs16Bits<Stored>) {
        rows = {widened, stored.rows, a.cols, kMostDepth + kWidth, 1};
        for (Index r = 0; r < rows.rows; ++r)
          widen_row(widened + r * rows.row_step, stored.data + r * a.row_step, a.cols);
      } else {
        rows = stored;
      }
      const bool has_next = a.col_step == 1 && row + i + 2 * kTileHeight <= a.rows;
      const Upcoming next{has_next ? stored.data + kTileHeight * a.row_step : nullptr,
                          a.row_step * Index{sizeof(Stored)}, sizeof(Stored)};
      multiply_tiles<T>(block.some_rows(i, rows.rows), rows,
                        {panels + col * a.cols, kWidth, kWidth * a.cols}, finish, next);
    }
  }
};

// out = a·b, or with `transposes` its transpose. Only b is packed.
template <class T, class Stored>
void multiply_packed(const Out<T>& out, const Factor<Stored>& a, const Factor<T>& b,
                     const Epilogue<T>& epilogue, bool transposes, FollowUps follow_ups = {}) {
  using Block = PackedProduct<T, Stored>;
  constexpr Index kWidth = kPanelWidth<T>;
  const Index depth = even_piece(a.cols, Block::kMostDepth, kPerLine<T>);
  const Index panel_count = ceil_div(b.cols, kWidth);
  const Buffer<T> panels(scratch_pool(), panel_count * kWidth * depth);
  for (Index k = 0; k < a.cols; k += depth) {
    const Block block{out,
                      a.block(0, k, a.rows, depth),
                      panels.data(),
                      b.cols,
                      epilogue.at(0, k),
                      transposes,
                      k + depth >= a.cols ? follow_ups : FollowUps{}};
    const Index panel_size = block.a.cols * kWidth;
    for_runs(panel_count, panel_size, [&](Index first, Index end) {
      pack_panels(panels.data() + first * panel_size,
                  b.block(k, first * kWidth, depth, (end - first) * kWidth));
    });
    for_runs(ceil_div(a.rows, kTileHeight),
             kTileHeight * panel_count * panel_size / kProductsPerElement,
             [&](Index first, Index end) {
               block.multiply_rows(first * kTileHeight, std::min(end * kTileHeight, a.rows));
             });
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
