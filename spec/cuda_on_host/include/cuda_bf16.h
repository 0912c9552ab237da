// Stands in for the part of CUDA's bfloat16 that lumat uses.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's own names
struct __nv_bfloat16 {
  unsigned short bits;

  operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 x) { return x.bits; }

inline __nv_bfloat16 __float2bfloat16_rn(float x) {
  if (std::isnan(x)) return {0x7fff};
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return {static_cast<unsigned short>((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
