// Weights of 8 bits a value. A block of 16 values has one scale, a bfloat16.
//
// A row is cut into groups of 128 values, and each group into 8 blocks that take pairs of values in
// turn: block b has the values 2b and 2b + 1 of every 16. A vector instruction that multiplies and
// adds neighbouring pairs then sums each block in a lane of its own. Longer blocks would let one
// outlier cost its neighbours more than 1% of its own size.
//
// In memory a row has its values, padded with zeros to a multiple of 16, and then its scales.
#pragma once

#include "kernels/half.h"

namespace lumat {

struct Quantized {
  static constexpr Index kRun = 16;  // values that hold one pair of each block
  static constexpr Index kBlocksPerGroup = 8;
  static constexpr Index kGroup = 128;

  std::int8_t* data;  // aligned to 16 bytes
  Index rows;
  Index cols;

  LUMAT_ANY_DEVICE Index padded_cols() const { return round_up(cols, kRun); }
  LUMAT_ANY_DEVICE Index groups() const { return ceil_div(cols, kGroup); }
  LUMAT_ANY_DEVICE Index row_bytes() const {
    return padded_cols() + groups() * kBlocksPerGroup * 2;
  }
  LUMAT_ANY_DEVICE std::int8_t* values(Index row) const { return data + row * row_bytes(); }
  LUMAT_ANY_DEVICE BFloat16* scales(Index row) const {
    return reinterpret_cast<BFloat16*>(values(row) + padded_cols());
  }
  LUMAT_ANY_DEVICE Quantized some_rows(Index first, Index count) const {
    return {values(first), count, cols};
  }
  // The position of a value's scale among those of its row.
  LUMAT_ANY_DEVICE static Index block_of(Index col) {
    return col / kGroup * kBlocksPerGroup + col % kRun / 2;
  }
};

// As integers, the magnitudes of floats are in order, with NaN as the largest.
LUMAT_ANY_DEVICE std::int32_t magnitude_bits(float value) {
  return static_cast<std::int32_t>(cast_bits<std::uint32_t>(value) & ~kFloatSign);
}

// The scale of a block with that largest magnitude, which then becomes 127. So quantizing restored
// values changes nothing. A subnormal scale is coarser, and is rounded up.
LUMAT_ANY_DEVICE BFloat16 block_scale(float largest) {
  const auto bits = cast_bits<std::uint32_t>(largest / 127);
  if (bits >= kFloatInfinity) return {0x7fc0};
  const bool is_subnormal = bits < 0x00800000;
  return {
      static_cast<unsigned short>(is_subnormal ? (bits + 0xffff) >> 16 : shift_rounding(bits, 16))};
}

// A scale of 0 or NaN gives 0.
LUMAT_ANY_DEVICE std::int8_t quantize_value(float value, float scale) {
  return static_cast<std::int8_t>(static_cast<int>(scale > 0 ? std::rint(value / scale) : 0));
}

}  // namespace lumat
