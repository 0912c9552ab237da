// Batch normalization. The gain has a column for each channel, and a row of x is one or more pixels
// of those channels.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

inline constexpr double kBatchNormEpsilon = 1e-5;

struct BatchNormed {
  Matrix result;
  Matrix moments;  // as in kernels/common/normalize/batch_norm.h
};

// By `mean` and `variance`, or if they are null by those of x.
BatchNormed batch_norm(const Matrix& x, const Matrix& gain, const Matrix& bias, double epsilon,
                       const Matrix* mean, const Matrix* variance);

struct BatchNormGradients {
  Matrix x;  // without rows, unless it is wanted
  Matrix gain;
  Matrix bias;
};

struct BatchNormGradOptions {
  double epsilon;
  bool moments_are_of_x;
  bool wants_x;
};

BatchNormGradients batch_norm_grad(const Matrix& grad, const Matrix& x, const Matrix& gain,
                                   const Matrix& moments, BatchNormGradOptions options);

}  // namespace lumat::ops
