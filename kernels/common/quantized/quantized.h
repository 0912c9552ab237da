// Quantized weights, in GGUF's layouts. A row is a run of blocks, each of which has some small
// integers and the scales that turn them into values. block_formats.inc reads each layout.
#pragma once

#include "kernels/half.h"

// X(name in Lua, the struct in block_formats.inc, number in GGUF, values and bytes of a block)
#define LUMAT_BLOCK_FORMATS(X) \
  X(q8, Q8, 8, 32, 34)         \
  X(q4, Q4, 2, 32, 18)         \
  X(q4_1, Q41, 3, 32, 20)      \
  X(q5_0, Q50, 6, 32, 22)      \
  X(q5_1, Q51, 7, 32, 24)      \
  X(q4_k, Q4K, 12, 256, 144)   \
  X(q5_k, Q5K, 13, 256, 176)   \
  X(q6_k, Q6K, 14, 256, 210)   \
  X(iq4_nl, Iq4Nl, 20, 32, 18)

namespace lumat {

#define LUMAT_ENUMERATOR(format, ...) format,
enum class BlockFormat : std::uint8_t { LUMAT_BLOCK_FORMATS(LUMAT_ENUMERATOR) };
#undef LUMAT_ENUMERATOR

struct BlockFormatTraits {
  const char* name;
  int gguf_type;
  Index values;
  Index bytes;

  // A last block is padded with zeros.
  constexpr Index row_bytes(Index cols) const { return ceil_div(cols, values) * bytes; }
};

#define LUMAT_TRAITS(format, Layout, gguf_type, values, bytes) {#format, gguf_type, values, bytes},
inline constexpr BlockFormatTraits kBlockFormats[] = {LUMAT_BLOCK_FORMATS(LUMAT_TRAITS)};
#undef LUMAT_TRAITS

constexpr const BlockFormatTraits& traits(BlockFormat format) {
  return kBlockFormats[static_cast<int>(format)];
}

// Kernels work on groups of so many values, whatever the size of a block. They round the input of a
// product to 8 bits, with a scale for each group.
inline constexpr int kGroup = 32;
inline constexpr int kWordsOfGroup = kGroup / 4;

struct Quantized {
  std::uint8_t* data;  // aligned to 2 bytes
  Index rows;
  Index cols;
  Index row_bytes;
  BlockFormat format;

  LUMAT_ANY_DEVICE Index groups() const { return ceil_div(cols, kGroup); }
  LUMAT_ANY_DEVICE std::uint8_t* row(Index i) const { return data + i * row_bytes; }
  LUMAT_ANY_DEVICE Quantized some_rows(Index first, Index count) const {
    return {row(first), count, cols, row_bytes, format};
  }
};

// The formats that lumat makes, and the largest magnitude that a block's scale lets each hold.
constexpr bool can_quantize_to(BlockFormat format) {
  return format == BlockFormat::q8 || format == BlockFormat::q4;
}
constexpr double largest_in(BlockFormat format) {
  return 65504.0 * (format == BlockFormat::q8 ? 127 : 8);
}

// As integers, the magnitudes of floats are in order, with NaN as the largest.
LUMAT_ANY_DEVICE std::int32_t magnitude_bits(float value) {
  return static_cast<std::int32_t>(cast_bits<std::uint32_t>(value) & ~kFloatSign);
}

}  // namespace lumat
