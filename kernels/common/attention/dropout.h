// Dropout of attention's weights. Whether one is kept is a hash of its place, so the backward pass
// draws the same mask again, on any device.
#pragma once

#include "kernels/parameters.h"

namespace lumat {

struct Dropout {
  RandomKey key;
  std::uint32_t threshold;  // the share of 2^32 that is dropped; 0 for no dropout
  double gain;              // of the weights that are kept

  // The draws of one query and head. Both hashes are the finalizers of MurmurHash3.
  struct Draws {
    std::uint32_t start;
    std::uint32_t step;

    LUMAT_ANY_DEVICE std::uint32_t at(Index key) const {
      std::uint32_t x = start + static_cast<std::uint32_t>(key) * step;
      x = (x ^ x >> 16) * 0x85ebca6b;
      x = (x ^ x >> 13) * 0xc2b2ae35;
      return x ^ x >> 16;
    }
  };

  LUMAT_ANY_DEVICE Draws draws(Index number) const {
    const std::uint64_t bits = mixed(mixed(mixed(key.seed) + key.draw) + number);
    return {static_cast<std::uint32_t>(bits >> 32), static_cast<std::uint32_t>(bits) | 1};
  }

  template <class T>
  LUMAT_ANY_DEVICE T factor(Draws draws, Index key, T kept) const {
    return draws.at(key) >= threshold ? kept : 0;
  }

 private:
  LUMAT_ANY_DEVICE static std::uint64_t mixed(std::uint64_t x) {
    x = (x ^ x >> 33) * 0xff51afd7ed558ccd;
    x = (x ^ x >> 33) * 0xc4ceb9fe1a85ec53;
    return x ^ x >> 33;
  }
};

}  // namespace lumat
