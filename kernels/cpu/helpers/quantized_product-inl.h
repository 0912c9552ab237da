// x·weightᵀ for weights of 8 bits. The input is rounded to 16 bits, and integers are multiplied.
#if defined(LUMAT_QUANTIZED_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_QUANTIZED_PRODUCT_INL_H
#undef LUMAT_QUANTIZED_PRODUCT_INL_H
#else
#define LUMAT_QUANTIZED_PRODUCT_INL_H
#endif

#include "kernels/cpu/helpers/dot_product-inl.h"
#include "kernels/quantized.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Rows of the input, each rounded to 16 bits with one scale, and padded like the weights.
struct RoundedRows {
  In<std::int16_t> values;
  const float* scales;

  RoundedRows some_rows(Index first, Index count) const {
    return {values.some_rows(first, count), scales + first};
  }
};

// What is scaled to 32767 in a rounded row.
enum class Limit : std::uint8_t { largest_value, norm };

// Returns the scale, which is NaN unless all is finite. The compiler vectorizes the loops.
inline float round_row(std::int16_t* to, Index padded_cols, const float* row, Index cols,
                       Limit limit) {
  constexpr float kLeastLargest = 1e-33F;  // whose reciprocal, times 32767, is finite
  std::int32_t bits = magnitude_bits(kLeastLargest);
  for (Index j = 0; j < cols; ++j) bits = std::max(bits, magnitude_bits(row[j]));
  const float largest = cast_bits<float>(bits);
  if (!(largest < kInfinity<float>)) {
    std::fill_n(to, padded_cols, 0);
    return kNaN<float>;
  }
  float factor = 32767 / largest;
  if (limit == Limit::norm) {
    Vec<float> squares(0);
    for (Index j = 0; j < cols; j += kLanes<float>) {
      const Vec<float> value =
          (j + kLanes<float> <= cols ? load(row + j) : load_first(row + j, cols - j)) *
          Vec<float>(factor);
      squares = squares + value * value;
    }
    factor *= 32767 / std::max(std::sqrt(sum_of_lanes(squares)), 32767.F);
  }
  for (Index j = 0; j < cols; ++j)
    to[j] = static_cast<std::int16_t>(static_cast<int>(std::rint(row[j] * factor)));
  std::fill(to + cols, to + padded_cols, 0);
  return 1 / factor;
}

// Scratch memory for rounded rows.
class RoundingSpace {
 public:
  RoundingSpace(Index rows, Index padded_cols)
      : values_(scratch_pool(), rows * padded_cols), scales_(scratch_pool(), rows) {}

  RoundedRows round(const In<float>& x, Limit limit) const {
    const Index cols = round_up(x.cols, Quantized::kRun);
    for_runs(x.rows, 2 * x.cols, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i)
        scales_.data()[i] = round_row(values_.data() + i * cols, cols, x.row(i), x.cols, limit);
    });
    return {{values_.data(), x.rows, cols, cols}, scales_.data()};
  }

 private:
  Buffer<std::int16_t> values_;
  Buffer<float> scales_;
};

// A lane for each of some blocks of a group.
using BlockTag = hn::CappedTag<float, Quantized::kBlocksPerGroup>;
using BlockSumTag = hn::RebindToSigned<BlockTag>;
constexpr Index kBlocksAtOnce = hn::MaxLanes(BlockTag());

// A pair of neighbouring values for each of those blocks, and the sums of their products.
#if HWY_TARGET == HWY_SCALAR
struct Pairs {
  std::int32_t first;
  std::int32_t second;
};

template <class Value>
HWY_INLINE Pairs load_pairs(const Value* from) {
  Value pair[2];  // a panel holds them as one int
  std::memcpy(pair, from, sizeof pair);
  return {pair[0], pair[1]};
}

HWY_INLINE Pairs repeat_pair(const std::int16_t* from) { return load_pairs(from); }

HWY_INLINE void store_scaled_pairs(Pairs bytes, Pairs fractions, std::int16_t* to) {
  const std::array pair{static_cast<std::int16_t>((bytes.first * fractions.first + 64) >> 7),
                        static_cast<std::int16_t>((bytes.second * fractions.second + 64) >> 7)};
  std::memcpy(to, pair.data(), sizeof pair);
}

HWY_INLINE auto pair_products(Pairs a, Pairs b) {
  return hn::Set(BlockSumTag(), a.first * b.first + a.second * b.second);
}
#else
using PairTag = hn::Repartition<std::int16_t, BlockTag>;
using Pairs = hn::Vec<PairTag>;

HWY_INLINE Pairs load_pairs(const std::int16_t* from) { return hn::LoadU(PairTag(), from); }
HWY_INLINE Pairs load_pairs(const std::int8_t* from) {
  return hn::PromoteTo(PairTag(), hn::LoadU(hn::Rebind<std::int8_t, PairTag>(), from));
}

HWY_INLINE Pairs repeat_pair(const std::int16_t* from) {
  std::int32_t pair = 0;
  std::memcpy(&pair, from, sizeof pair);
  return hn::BitCast(PairTag(), hn::Set(BlockSumTag(), pair));
}

// Stores 2^8 times the bytes, multiplied by fractions of 2^15.
HWY_INLINE void store_scaled_pairs(Pairs bytes, Pairs fractions, std::int16_t* to) {
  hn::StoreU(hn::MulFixedPoint15(hn::ShiftLeft<8>(bytes), fractions), PairTag(), to);
}

HWY_INLINE auto pair_products(Pairs a, Pairs b) {
  auto upper = hn::Zero(BlockSumTag());
  const auto lower =
      hn::ReorderWidenMulAccumulate(BlockSumTag(), a, b, hn::Zero(BlockSumTag()), upper);
  return hn::RearrangeToOddPlusEven(lower, upper);
}
#endif

// GCC would regroup a long sum of integers, and then need more registers than there are.
HWY_INLINE void keep_in_order([[maybe_unused]] hn::Vec<BlockSumTag>& sum) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  asm("" : "+v"(sum.raw));
#endif
}

HWY_INLINE Vec<float> whole_vector(hn::Vec<BlockTag> blocks) {
#if HWY_MAX_BYTES > 32
  return hn::ZeroExtendVector(Tag<float>(), blocks);
#else
  return blocks;
#endif
}

HWY_INLINE hn::Vec<BlockTag> load_scales(const BFloat16* from) {
#if HWY_MAX_BYTES > 32
  const hn::Rebind<hwy::bfloat16_t, BlockTag> narrow;
  return hn::PromoteTo(BlockTag(),
                       hn::LoadU(narrow, reinterpret_cast<const hwy::bfloat16_t*>(from)));
#else
  return load_widened(from).raw;
#endif
}

// For kRows rows of the input and of `out`.
template <int kRows>
HWY_INLINE void quantized_tile(const Out<float>& out, const RoundedRows& x, const Quantized& weight,
                               const StreamedRows& cols, const float* bias) {
  const BlockTag tag;
  const Index depth = weight.padded_cols();
  constexpr Index kAhead = 1024;
  const auto streams = array_of<kStreams>([&](std::size_t s) { return weight.values(cols[s]); });
  hn::Vec<BlockTag> totals[kRows][kStreams];
  LUMAT_UNROLL
  for (auto& row : totals) std::fill_n(row, kStreams, hn::Zero(tag));

  const auto add_group = [&](Index group, Index length) LUMAT_INLINE {
    const Index start = group * Quantized::kGroup;
    for (Index block = 0; block < Quantized::kBlocksPerGroup; block += kBlocksAtOnce) {
      hn::Vec<BlockSumTag> sums[kRows][kStreams];
      LUMAT_UNROLL
      for (auto& row : sums) std::fill_n(row, kStreams, hn::Zero(BlockSumTag()));
#pragma GCC unroll 8
      for (Index run = 0; run < length; run += Quantized::kRun) {
        const Index at = run + 2 * block;
        const auto inputs = array_of<kRows>(
            [&](Index i) LUMAT_INLINE { return load_pairs(x.values.row(i) + start + at); });
        LUMAT_UNROLL
        for (std::size_t s = 0; s < kStreams; ++s) {
          if (run % 64 == 0) __builtin_prefetch(streams[s] + start + run + kAhead);
          const Pairs weights = load_pairs(streams[s] + start + at);
          LUMAT_UNROLL
          for (int i = 0; i < kRows; ++i) {
            sums[i][s] = hn::Add(sums[i][s], pair_products(inputs[i], weights));
            keep_in_order(sums[i][s]);
          }
        }
      }
      LUMAT_UNROLL
      for (std::size_t s = 0; s < kStreams; ++s) {
        const auto scales = load_scales(reinterpret_cast<const BFloat16*>(streams[s] + depth) +
                                        group * Quantized::kBlocksPerGroup + block);
        LUMAT_UNROLL
        for (int i = 0; i < kRows; ++i) {
          totals[i][s] = hn::MulAdd(hn::ConvertTo(tag, sums[i][s]), scales, totals[i][s]);
        }
      }
    }
  };
  for (Index group = 0; group < depth / Quantized::kGroup; ++group)
    add_group(group, Quantized::kGroup);
  if (depth % Quantized::kGroup != 0)
    add_group(depth / Quantized::kGroup, depth % Quantized::kGroup);
  LUMAT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    store_dots(out.row(i), cols, array_of<kStreams>([&](std::size_t s) LUMAT_INLINE {
                 return whole_vector(totals[i][s]);
               }),
               Epilogue<float>{x.scales[i], 0, bias});
  }
}

// For an input of few rows, which all meet one tile of weights after another.
inline void multiply_by_dots(const Out<float>& result, const In<float>& rows,
                             const Quantized& weights, const float* bias) {
  const RoundingSpace space(rows.rows, weights.padded_cols());
  const RoundedRows input = space.round(rows, Limit::largest_value);
  for_runs(weights.rows, weights.cols * ceil_div(result.rows, 4), [&](Index first, Index end) {
    const auto [out, x, weight] = std::tuple(result, input, weights);
    const Streams streams{first, end};
    for (Index tile = 0; tile < streams.tiles(); ++tile) {
      const StreamedRows cols = streams.rows_of(tile);
      Index i = 0;
      for (; i + 2 <= out.rows; i += 2)
        quantized_tile<2>(out.some_rows(i, 2), x.some_rows(i, 2), weight, cols, bias);
      if (i < out.rows)
        quantized_tile<1>(out.some_rows(i, 1), x.some_rows(i, 1), weight, cols, bias);
    }
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
