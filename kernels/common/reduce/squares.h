// The squares of doubles overflow from about 1e154 on, and vanish below 1e-162. Such values are
// measured in a unit that brings them into range, and that is exact as a power of two.
#pragma once

#include "kernels/view.h"

namespace lumat {

inline constexpr double kSmallUnit = 0x1p-600;
inline constexpr double kLargeUnit = 0x1p600;

// Whether a result is so far from both ends of the range that no square can have left it.
LUMAT_ANY_DEVICE bool is_moderate(double result) { return result >= 0x1p-400 && result <= 0x1p400; }

// `magnitude` is the largest magnitude of the values, or the sum of all.
LUMAT_ANY_DEVICE double unit_for_squares(double magnitude) {
  return magnitude < 0x1p-400 ? kSmallUnit : (magnitude > 0x1p400 ? kLargeUnit : 1);
}

}  // namespace lumat
