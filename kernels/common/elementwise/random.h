// Random bits by position, from Philox 4x32-10. Each block of four words gives four floats or two
// doubles, so any device and any number of threads make the same numbers.
#pragma once

#include "kernels/backend.h"

#define R123_USE_SSE 0
#define R123_CUDA_DEVICE LUMAT_BOTH_SIDES
#include <Random123/philox.h>

namespace lumat {

template <class T>
inline constexpr int kPerRandomBlock = 16 / sizeof(T);

// Fills `out` with multiples of 2^-24 or 2^-53 in [0, 1).
template <class T>
LUMAT_ANY_DEVICE void uniform_block(T* out, RandomKey key, Index block) {
  using Word = std::uint32_t;
  const philox4x32_ctr_t counter = {{static_cast<Word>(block), static_cast<Word>(block >> 32),
                                     static_cast<Word>(key.draw),
                                     static_cast<Word>(key.draw >> 32)}};
  const philox4x32_key_t seed = {{static_cast<Word>(key.seed), static_cast<Word>(key.seed >> 32)}};
  const philox4x32_ctr_t words = philox4x32_R(10, counter, seed);
  // Signed 32-bit conversions are the ones that every vector unit has.
  const auto top_bits = [&](int word, int count) {
    return static_cast<T>(static_cast<std::int32_t>(words.v[word] >> (32 - count)));
  };
  LUMAT_UNROLL
  for (int i = 0; i < kPerRandomBlock<T>; ++i) {
    if constexpr (sizeof(T) == 4) {
      out[i] = top_bits(i, 24) * 0x1p-24F;
    } else {
      out[i] = top_bits(2 * i, 27) * 0x1p-27 + top_bits(2 * i + 1, 26) * 0x1p-53;
    }
  }
}

}  // namespace lumat
