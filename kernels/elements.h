// Rules for single elements that both back ends follow.
#pragma once

#include <cstring>

#include "kernels/common/reduce/reducers.h"
#include "kernels/half.h"

namespace lumat {

// A real becomes an int by dropping its fraction; NaN gives 0, and what is too large saturates.
template <class To, class From>
LUMAT_ANY_DEVICE To convert_element(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (kIs16Bits<From>) {
    return convert_element<To>(to_float(x));
  } else if constexpr (kIs16Bits<To>) {
    using Exact = std::conditional_t<std::is_same_v<From, float>, float, double>;
    return to_16_bits<To>(static_cast<Exact>(x));
  } else {
    if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
      constexpr From kLimit = 0x1p63;
      if (std::isnan(x)) return 0;
      if (x >= kLimit) return kLargest<To>;
      if (x < -kLimit) return -kLargest<To> - 1;
    }
    return static_cast<To>(x);
  }
}

// first + offset, rounded once.
template <class T>
LUMAT_ANY_DEVICE T counted_from(double first, Index offset) {
  using Exact = std::conditional_t<std::is_integral_v<T>, Index, double>;
  return static_cast<T>(static_cast<Exact>(first) + static_cast<Exact>(offset));
}

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

// An unsigned number whose ascending order is the wanted order of x. The zeros share a key, as do
// all NaNs, which count as largest.
template <class T>
LUMAT_ANY_DEVICE BitsOf<T> sort_key(T x, Order order) {
  using Bits = BitsOf<T>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  const T without_negative_zero = x + T{0};
  Bits bits = 0;
  memcpy(&bits, &without_negative_zero, sizeof(T));
  bits = (bits & kSign) != 0 ? ~bits : bits | kSign;
  if (std::isnan(x)) bits = ~Bits{0};
  return order == Order::ascending ? bits : ~bits;
}

// Less than, with NaN as the largest value.
template <class T>
LUMAT_ANY_DEVICE bool sorts_before(T a, T b) {
  return !(a >= b) & !std::isnan(a);
}

// The row, from 0, that supplies the given piece of row i when frames are spliced.
LUMAT_ANY_DEVICE Index neighbour_row(Index i, Index piece, Index context, Index rows) {
  const Index row = i + piece - context;
  return row < 0 ? 0 : (row < rows ? row : rows - 1);
}

}  // namespace lumat
