// gain·x / sqrt(mean x² + epsilon) along each row, and its gradient at x.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

inline constexpr double kRmsNormEpsilon = 1e-6;

// `gain` is one row, or shaped as `a`.
Matrix rms_norm(Target out, const Matrix& a, const Matrix& gain, double epsilon);
Matrix rms_norm_grad(const Matrix& grad, const Matrix& a, const Matrix& gain, double epsilon);

}  // namespace lumat::ops
