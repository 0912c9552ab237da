// Reductions along rows, along columns and over a whole matrix.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

enum class Axis : std::uint8_t { each_row, each_col, all };

enum class Statistic : std::uint8_t {
  sum,
  abssum,  // for each column only of doubles on the CPU
  mean,
  norm,
  var,
  std,
  max,
  min,
  argmax,
  argmin,
  logsumexp,  // not for each column
};

Matrix reduce(Target out, const Matrix& a, Axis axis, Statistic statistic, double ddof = 1);

// Of the whole matrix, without rounding to its dtype. Waits for the device.
double reduce_to_number(const Matrix& a, Statistic statistic);

// count - ddof, or NaN if that leaves no degree of freedom.
double degrees_of_freedom(Index count, double ddof);

}  // namespace lumat::ops
