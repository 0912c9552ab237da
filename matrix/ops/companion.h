// Checks of a matrix that goes with an operation's main input, such as a gain or a gradient.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

inline void check_companion(const char* name, const Matrix& companion, const Matrix& of,
                            Shape shape) {
  check_same_placement(of, companion);
  if (companion.shape() != shape) fail(name, " must be ", shape, ", got ", companion.shape());
}

// A view shaped as `a`, in which a single row repeats.
inline View for_each_row(const char* name, const Matrix& factor, const Matrix& a) {
  check_same_placement(a, factor);
  if (factor.shape() == a.shape()) return factor.view();
  if (factor.shape() != Shape{1, a.cols()}) {
    fail("the input is ", a.shape(), ", so ", name, " must be that or 1x", a.cols(), ", got ",
         factor.shape());
  }
  return {factor.data(), a.rows(), a.cols(), 0, a.dtype()};
}

}  // namespace lumat::ops
