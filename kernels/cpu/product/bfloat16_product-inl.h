// Products whose factors are rounded to bfloat16 as they are packed for bfloat16_tiles.h. The
// smaller factor is packed once for all threads, and each task packs a few panels of the larger
// one.
#if defined(LUMAT_BFLOAT16_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_BFLOAT16_PRODUCT_INL_H
#undef LUMAT_BFLOAT16_PRODUCT_INL_H
#else
#define LUMAT_BFLOAT16_PRODUCT_INL_H
#endif

#include "kernels/cpu/product/bfloat16_tiles.h"
#include "kernels/cpu/product/follow_ups.h"
#include "kernels/cpu/product/tile_product-inl.h"
#include "kernels/cpu/runtime/workers.h"
#include "kernels/elements.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Here a factor has a row for each row of a or column of b, and its columns are the depth.
struct BFloat16Panels : BFloat16Tiles {
  template <class Stored>
  static void pack(Pair* panels, const Factor<Stored>& factor, bool is_left) {
    for (Index row = 0; row < factor.rows; row += kSide) {
      for (Index col = 0; col < factor.cols; col += kSide, panels += kBlockSize) {
        const Factor<Stored> block = factor.block(row, col, kSide, kSide);
        const bool is_by_rows = block.col_step == 1;
        if (is_by_rows == is_left) {
          round_block(panels, block);
          continue;
        }
        alignas(64) Pair turned[kBlockSize];
        round_block(turned, block);
        const Index rows = is_by_rows ? kSide : kPairs;
        const Index cols = kBlockSize / rows;
        transpose_tile<Pair>(panels, rows, {turned, rows, cols, cols});
      }
    }
  }

 private:
  // The pairs of a block, padded with zeros, in the order in which the factor has them.
  template <class Stored>
  HWY_NOINLINE static void round_block(Pair* HWY_RESTRICT pairs, Factor<Stored> block) {
    const bool is_by_rows = block.col_step == 1;
    const Stored* from = block.data;
    Index step = is_by_rows ? block.row_step : block.col_step;
    Stored padded[kSide * kSide];
    if (block.rows < kSide || block.cols < kSide) {
      std::fill_n(padded, kSide * kSide, Stored{});
      for (Index i = 0; i < (is_by_rows ? block.rows : block.cols); ++i)
        std::copy_n(from + i * step, is_by_rows ? block.cols : block.rows, padded + i * kSide);
      from = padded;
      step = kSide;
    }
    const auto pair = [](Stored low, Stored high) LUMAT_INLINE {
      return convert_element<BFloat16>(low).bits | Pair{convert_element<BFloat16>(high).bits} << 16;
    };
    for (Index i = 0; is_by_rows && i < kSide; ++i) {
#pragma omp simd
      for (Index k = 0; k < kPairs; ++k)
        pairs[i * kPairs + k] = pair(from[i * step + 2 * k], from[i * step + 2 * k + 1]);
    }
    for (Index k = 0; !is_by_rows && k < kPairs; ++k) {
#pragma omp simd
      for (Index i = 0; i < kSide; ++i)
        pairs[k * kSide + i] = pair(from[2 * k * step + i], from[(2 * k + 1) * step + i]);
    }
  }
};

// out = a·b, finished by the epilogue.
template <class Stored>
void multiply_in_bfloat16(const Out<float>& out, const Factor<float>& a, const Factor<Stored>& b,
                          const Epilogue<float>& epilogue, FollowUps follow_ups = {}) {
  using Pair = BFloat16Tiles::Pair;
  constexpr Index kSide = BFloat16Tiles::kSide;
  // A task's panels then take half a megabyte, and stay in the second-level cache.
  constexpr Index kMostDepth = 1024;
  constexpr Index kMostTaskPanels = 8;
  const BFloat16Tiles& tiles = *best_bfloat16_tiles();
  const bool shares_a = out.rows <= out.cols;
  const Index shared_count = ceil_div(std::min(out.rows, out.cols), kSide);
  const Index other_count = ceil_div(std::max(out.rows, out.cols), kSide);
  const Index task_panels = std::min(kMostTaskPanels, ceil_div(other_count, 4 * thread_count()));
  const Index depth = even_piece(a.cols, kMostDepth, kSide);
  const Buffer<Pair> shared(scratch_pool(), shared_count * kSide * depth / 2);
  Workers<Pair> workers(ceil_div(other_count, task_panels),
                        static_cast<double>(out.size()) * static_cast<double>(depth) / kSide,
                        task_panels * kSide * depth / 2);

  for (Index k = 0; k < a.cols; k += depth) {
    const Index blocks = ceil_div(std::min(depth, a.cols - k), kSide);
    const Index panel_size = blocks * BFloat16Tiles::kBlockSize;
    const auto pack = [&](Pair* to, bool of_a, Index first, Index count) {
      of_a ? BFloat16Panels::pack(to, a.block(first * kSide, k, count * kSide, depth), true)
           : BFloat16Panels::pack(to, b.transposed().block(first * kSide, k, count * kSide, depth),
                                  false);
    };
    const auto finish = [&](Index row, Index col, const Pair* of_a, const Pair* of_b) {
      alignas(64) float sums[kSide * kSide];
      tiles.multiply(sums, of_a, of_b, blocks);
      for (Index i = 0; i < std::min(kSide, out.rows - row); ++i) {
        epilogue.at(col, k).store_row(sums + i * kSide, out.row(row + i) + col,
                                      std::min(kSide, out.cols - col));
      }
      if (k + depth >= a.cols)
        follow_up(follow_ups, row, col, std::min(kSide, out.rows - row),
                  std::min(kSide, out.cols - col));
    };
    for_runs(shared_count, 2 * panel_size, [&](Index first, Index end) {
      pack(shared.data() + first * panel_size, shares_a, first, end - first);
    });
    workers.run([&](Index task, Pair* own) {
      const Index first = task * task_panels;
      const Index count = std::min(task_panels, other_count - first);
      pack(own, !shares_a, first, count);
      tiles.start();
      for (Index i = 0; i < shared_count; ++i) {
        const Pair* common = shared.data() + i * panel_size;
        for (Index j = 0; j < count; ++j) {
          shares_a ? finish(i * kSide, (first + j) * kSide, common, own + j * panel_size)
                   : finish((first + j) * kSide, i * kSide, own + j * panel_size, common);
        }
      }
      tiles.stop();
    });
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
