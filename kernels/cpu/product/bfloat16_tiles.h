// The core of a product in bfloat16, for each extension that has the instructions.
#pragma once

#include "kernels/view.h"

namespace lumat::cpu {

struct BFloat16Tiles {
  // Two values that follow each other along the depth, the first in the low bits.
  using Pair = std::uint32_t;

  // A panel is 32 rows of a, or 32 columns of b, in blocks of 32 values along the depth. A block of
  // a has its rows one after another. A block of b has the first pair of each column, and so on.
  static constexpr Index kSide = 32;
  static constexpr Index kPairs = kSide / 2;
  static constexpr Index kBlockSize = kSide * kPairs;

  const char* name;
  // A thread calls these before and after its products.
  void (*start)();
  void (*stop)();
  // The 32 × 32 sums of two panels. All three are aligned to 64 bytes.
  void (*multiply)(float* sums, const Pair* a, const Pair* b, Index blocks);
};

// Null on a processor without such instructions.
const BFloat16Tiles* best_bfloat16_tiles();

}  // namespace lumat::cpu
