// The arguments of the kernel for rotary positions, which works in place too.
#pragma once

#include <span>

#include "kernels/common/sequence/sequences.h"

namespace lumat {

// The position of each row.
struct Positions {
  Sequences sequences;
  Index first;          // of every sequence, from 0
  const Index* firsts;  // on the device: one for each sequence in place of `first`, or null

  LUMAT_ANY_DEVICE Index of_row(Index row) const {
    const Index sequence = sequences.of_row(row);
    return (firsts != nullptr ? firsts[sequence] : first) + row - sequences.start(sequence);
  }
};

// Pair i of each head turns by the angle position·frequencies[i].
struct Rope {
  Positions positions;
  std::span<const double> frequencies;  // on the host
  bool interleaved;                     // a pair is two neighbours, not one from each half
};

}  // namespace lumat
