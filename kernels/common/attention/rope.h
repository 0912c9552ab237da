// The arguments of the kernel for rotary positions, which works in place too.
#pragma once

#include <span>

#include "kernels/common/sequence/sequences.h"

namespace lumat {

// Pair i of each head turns by the angle (offset + the row within its sequence)·frequencies[i].
struct Rope {
  Sequences sequences;
  Index offset;
  std::span<const double> frequencies;  // on the host
  bool interleaved;                     // a pair is two neighbours, not one from each half
};

}  // namespace lumat
