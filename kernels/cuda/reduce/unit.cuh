// Measuring values in a power of two near the largest of them. That is exact, and keeps their
// squares and sums from overflowing or vanishing without the range of a double.
#pragma once

#include "kernels/cuda/simd/block.cuh"
#include "kernels/elements.h"

namespace lumat::cuda {

template <class T>
class Unit {
 public:
  Unit() = default;

  // The power of two at or below the magnitude, kept to where it and its reciprocal are normal.
  __device__ explicit Unit(T magnitude) {
    memcpy(&bits_, &magnitude, sizeof(T));
    bits_ &= kExponent;
    bits_ = bits_ < kLeastUnit ? kLeastUnit : (bits_ > kLargestUnit ? kLargestUnit : bits_);
  }

  __device__ static Unit larger(Unit a, Unit b) { return a.bits_ < b.bits_ ? b : a; }
  __device__ T size() const { return from_bits(bits_); }
  __device__ T reciprocal() const { return from_bits(2 * kOne - bits_); }

 private:
  using Bits = BitsOf<T>;
  static constexpr Bits kLeastUnit = Bits{1} << (std::numeric_limits<T>::digits - 1);
  static constexpr Bits kOne = (std::numeric_limits<T>::max_exponent - 1) * kLeastUnit;
  static constexpr Bits kLargestUnit = 2 * kOne - kLeastUnit;
  static constexpr Bits kExponent = 2 * kOne + kLeastUnit;

  __device__ static T from_bits(Bits bits) {
    T value;
    memcpy(&value, &bits, sizeof(T));
    return value;
  }

  Bits bits_;
};

}  // namespace lumat::cuda
