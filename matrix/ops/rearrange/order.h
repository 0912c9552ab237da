// Sorting and searching. Sorts are stable, and NaN counts as the largest value.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

struct Sorted {
  Matrix values;
  Matrix indices;
};

Sorted rowsort(const Matrix& a, Order order);
Sorted rowtopk(const Matrix& a, Index k);
Matrix searchsorted(Target out, const Matrix& sorted_row, const Matrix& a);
// For a row that is known to ascend, which spares a wait for the device.
Matrix search_unchecked(Target out, const Matrix& sorted_row, const Matrix& a);

}  // namespace lumat::ops
