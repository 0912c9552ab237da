// Rotary positions, on packed sequences whose heads lie side by side along a row.
#pragma once

#include "matrix/ops/checks.h"
#include "matrix/ops/sequence/sequences.h"

namespace lumat::ops {

struct RopeSettings {
  Index heads;
  double base;
  std::optional<std::vector<double>> frequencies;  // in place of the powers of `base`
  std::vector<Index> first;  // from 1: one position for all sequences, or one for each
  Lengths lengths;
  bool interleaved;
  bool turns_back;  // which gives the gradient
};

Matrix rope(Target out, const Matrix& a, const RopeSettings& settings);

}  // namespace lumat::ops
