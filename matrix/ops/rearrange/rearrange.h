// Operations that move elements by a fixed rule.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

Matrix trans(Target out, const Matrix& a);
Matrix concat_rows(std::span<const Matrix> parts);
Matrix concat_cols(std::span<const Matrix> parts);
Matrix expand_frm(Target out, const Matrix& a, Index context);
Matrix rearrange_frm(Target out, const Matrix& a, Index step);

}  // namespace lumat::ops
