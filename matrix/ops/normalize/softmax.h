// Operations in which each element depends on its whole row.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

Matrix softmax(Target out, const Matrix& a, SoftmaxForm form);
Matrix softmax_grad(Target out, const Matrix& grad, const Matrix& output);
// Draws a column number for each row, in proportion to the row's weights.
Matrix rowsample(Target out, const Matrix& weights, RandomKey& key);

}  // namespace lumat::ops
