// Conversions between float and the 16-bit reals. They have no branches, so that loops vectorize.
#pragma once

#include <cmath>
#include <cstring>

#include "kernels/view.h"

namespace lumat {

template <class T>
inline constexpr bool kIs16Bits = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class Stored>
using Widened = std::conditional_t<kIs16Bits<Stored>, float, Stored>;

// std::bit_cast, which device code lacks.
template <class To, class From>
LUMAT_ANY_DEVICE To cast_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

inline constexpr std::uint32_t kFloatSign = 0x80000000;
inline constexpr std::uint32_t kFloatInfinity = 0x7f800000;

LUMAT_ANY_DEVICE float to_float(BFloat16 x) {
  return cast_bits<float>(std::uint32_t{x.bits} << 16);
}

LUMAT_ANY_DEVICE float to_float(Half x) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  const std::uint32_t magnitude = x.bits & 0x7fffU;
  const std::uint32_t moved = (magnitude << 13) + ((127 - 15) << 23);
  const std::uint32_t normal = magnitude >= 0x7c00 ? moved | kFloatInfinity : moved;
  const auto subnormal =
      cast_bits<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  return cast_bits<float>((magnitude < 0x400 ? subnormal : normal) | (x.bits & 0x8000U) << 16);
#endif
}

// Drops the low bits, rounding to the nearest and at a tie to even.
LUMAT_ANY_DEVICE std::uint32_t shift_rounding(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

template <class To>
LUMAT_ANY_DEVICE To to_16_bits(float x) {
  const auto bits = cast_bits<std::uint32_t>(x);
  const std::uint32_t magnitude = bits & ~kFloatSign;
  std::uint32_t result = 0;
  if constexpr (std::is_same_v<To, BFloat16>) {
    result = magnitude > kFloatInfinity ? 0x7fc0 : shift_rounding(magnitude, 16);
  } else {
    // The last bit of a float near 0.5 is worth what that of a subnormal half is.
    const std::uint32_t subnormal =
        cast_bits<std::uint32_t>(std::abs(x) + 0.5F) - cast_bits<std::uint32_t>(0.5F);
    const std::uint32_t normal = shift_rounding(magnitude - ((127 - 15) << 23), 13);
    result = std::abs(x) < 0x1p-14F ? subnormal : (normal < 0x7c00 ? normal : 0x7c00);
    result = magnitude > kFloatInfinity ? 0x7e00 : result;
  }
  return {static_cast<unsigned short>(result | (bits & kFloatSign) >> 16)};
}

// By way of a float that is rounded to odd, since rounding to the nearest twice could make a tie.
template <class To>
LUMAT_ANY_DEVICE To to_16_bits(double x) {
  const auto nearest = static_cast<float>(x);
  const std::uint32_t towards_zero =
      cast_bits<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(x) ? 1 : 0);
  return to_16_bits<To>(cast_bits<float>(towards_zero | (nearest != x ? 1 : 0)));
}

}  // namespace lumat
