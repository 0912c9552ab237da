// x·weightᵀ for weights of 8 bits and an x of many rows. A thread turns one panel of weights at a
// time into 16 bits with a single scale for each row, and multiplies all of x by it. The rows of
// both factors have a limited norm, so by Cauchy-Schwarz no sum overflows 32 bits.
#if defined(LUMAT_QUANTIZED_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_QUANTIZED_PANEL_INL_H
#undef LUMAT_QUANTIZED_PANEL_INL_H
#else
#define LUMAT_QUANTIZED_PANEL_INL_H
#endif

#include <numeric>

#include "kernels/cpu/balanced_tasks.h"
#include "kernels/cpu/helpers/quantized_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Some columns of a few rows of weights, transposed in pairs, so that a lane is a row.
class QuantizedPanel {
 public:
  static constexpr Index kWidth = 2 * kBlocksAtOnce;
  static constexpr Index kMostDepth = 6 * Quantized::kGroup;  // for the first-level cache
  static constexpr Index kRows = 4;                           // of the input, multiplied at once

  // `col` starts a group. Beyond the weight's end, its last row is repeated.
  QuantizedPanel(const Quantized& weight, Index row, Index col, Index depth) : depth_(depth) {
    alignas(64) std::int16_t values[kWidth][kMostDepth];
    for (Index j = 0; j < kWidth; ++j) {
      const Index source = std::min(row + j, weight.rows - 1);
      scales_[j] = rescale(values[j], weight.values(source) + col,
                           weight.scales(source) + Quantized::block_of(col));
    }
    constexpr Index kSide = kSquare<std::int32_t>;
    for (Index pair = 0; pair < depth / 2; pair += kSide) {
      for (Index j = 0; j < kWidth; j += kSide) {
        transpose_square(&pairs_[pair][j], kWidth,
                         reinterpret_cast<const std::int32_t*>(values[j]) + pair, kMostDepth / 2);
      }
    }
  }

  // The sums of products with kRows rows of the input.
  HWY_INLINE void multiply(float (&totals)[kRows][kWidth],
                           const std::array<const std::int16_t*, kRows>& rows) const {
    const BlockTag tag;
    hn::Vec<BlockSumTag> sums[kRows][2];
    LUMAT_UNROLL
    for (auto& halves : sums) halves[0] = halves[1] = hn::Zero(BlockSumTag());
#pragma GCC unroll 4
    for (Index pair = 0; pair < depth_ / 2; ++pair) {
      const auto* column = reinterpret_cast<const std::int16_t*>(pairs_[pair]);
      const std::array weights{load_pairs(column), load_pairs(column + kWidth)};
      LUMAT_UNROLL
      for (Index i = 0; i < kRows; ++i) {
        const Pairs input = repeat_pair(rows[i] + 2 * pair);
        LUMAT_UNROLL
        for (int half = 0; half < 2; ++half)
          sums[i][half] = hn::Add(sums[i][half], pair_products(input, weights[half]));
      }
    }
    LUMAT_UNROLL
    for (Index i = 0; i < kRows; ++i) {
      LUMAT_UNROLL
      for (Index half = 0; half < 2; ++half) {
        const auto scales = hn::LoadU(tag, scales_ + half * kBlocksAtOnce);
        hn::StoreU(hn::Mul(hn::ConvertTo(tag, sums[i][half]), scales), tag,
                   totals[i] + half * kBlocksAtOnce);
      }
    }
  }

 private:
  // Merges the scales of a row's blocks into its values, and returns the one scale that is left.
  HWY_INLINE float rescale(std::int16_t* HWY_RESTRICT to, const std::int8_t* values,
                           const BFloat16* block_scales) const {
    constexpr Index kBlocks = Quantized::kBlocksPerGroup;
    // Times the input's norm of 2^15, and with the errors of rounding, this stays below 2^31.
    constexpr double kLargestNorm = 64900;
    const Index groups = ceil_div(depth_, Quantized::kGroup);
    float scales[kMostDepth / Quantized::kRun];
    widen_row(scales, block_scales, groups * kBlocks);
    // No value exceeds 127. Counting at least 4 to a block keeps each result within 16 bits.
    double squares[kBlocks]{};
    for (Index group = 0; group < groups; ++group) {
      const auto count = static_cast<double>(
          std::clamp<Index>((depth_ - group * Quantized::kGroup) / kBlocks, 4, Quantized::kRun));
      const float* scale = scales + group * kBlocks;
#pragma omp simd
      for (Index b = 0; b < kBlocks; ++b) squares[b] += count * scale[b] * scale[b];
    }
    const double unit = std::sqrt(std::reduce(squares, squares + kBlocks)) * (127 / kLargestNorm);
    const double to_fraction = 128 / unit;
    // As fractions of 2^15, and twice each for the two values of a pair.
    std::int32_t factors[kMostDepth / Quantized::kRun];
#pragma omp simd
    for (Index b = 0; b < groups * kBlocks; ++b) {
      const double half_up = scales[b] * to_fraction + 0.5;  // std::round would not vectorize
      factors[b] = unit > 0 ? static_cast<std::int32_t>(half_up) * 0x10001 : 0;
    }
    for (Index run = 0; run < depth_; run += Quantized::kRun) {
      const auto* factor =
          reinterpret_cast<const std::int16_t*>(factors + run / Quantized::kGroup * kBlocks);
      for (Index j = 0; j < Quantized::kRun; j += 2 * kBlocksAtOnce)
        store_scaled_pairs(load_pairs(values + run + j), load_pairs(factor + j), to + run + j);
    }
    return static_cast<float>(unit);
  }

  alignas(64) std::int32_t pairs_[kMostDepth / 2][kWidth];
  float scales_[kWidth];
  Index depth_;
};

// Adds to the panel of the result at `col` the products of x with the weights' columns from `k` on.
HWY_NOINLINE inline void multiply_by_panel(const Out<float> out, const RoundedRows x,
                                           const Quantized& weight, const float* bias, Index col,
                                           Index k) {
  constexpr Index kWidth = QuantizedPanel::kWidth;
  constexpr Index kRows = QuantizedPanel::kRows;
  const Index depth = x.values.cols;
  const QuantizedPanel panel(weight, col, k, depth);
  for (Index row = 0; row < out.rows; row += kRows) {
    // The first tiles each prefetch a row of the next panel.
    if (const Index next = col + kWidth + row / kRows;
        next < std::min(col + 2 * kWidth, weight.rows)) {
      for (Index at = 0; at < depth + 63; at += 64)
        __builtin_prefetch(weight.values(next) + k + at, 0, 2);
      __builtin_prefetch(weight.scales(next) + Quantized::block_of(k), 0, 2);
      __builtin_prefetch(weight.scales(next) + Quantized::block_of(k + depth - 1), 0, 2);
    }
    const auto inputs = array_of<kRows>([&](Index i) {
      __builtin_prefetch(out.row(std::min(row + i, out.rows - 1)) + col, 1);
      return x.values.row(std::min(row + i, out.rows - 1));
    });
    alignas(64) float totals[kRows][kWidth];
    panel.multiply(totals, inputs);
    for (Index i = row; i < std::min(row + kRows, out.rows); ++i) {
      const Epilogue<float> epilogue = Epilogue<float>{x.scales[i], 0, bias}.at(col, k);
      // A constant count spares the usual case its branches.
      col + kWidth <= out.cols
          ? epilogue.store_row(totals[i - row], out.row(i) + col, kWidth)
          : epilogue.store_row(totals[i - row], out.row(i) + col, out.cols - col);
    }
  }
}

inline void multiply_by_panels(const Out<float>& out, const In<float>& x, const Quantized& weight,
                               const float* bias) {
  constexpr Index kWidth = QuantizedPanel::kWidth;
  const Index depth = even_piece(x.cols, QuantizedPanel::kMostDepth, Quantized::kGroup);
  const RoundingSpace space(x.rows, depth);
  for (Index k = 0; k < x.cols; k += depth) {
    const RoundedRows input =
        space.round({x.data + k, x.rows, std::min(depth, x.cols - k), x.stride}, Limit::norm);
    for_balanced_tasks(
        ceil_div(out.cols, kWidth), kWidth * input.values.size() / kProductsPerElement,
        [&](Index panel) { multiply_by_panel(out, input, weight, bias, panel * kWidth, k); });
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
