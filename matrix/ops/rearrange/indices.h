// Operations that take indices from the user. Kernels never see one that is out of range.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

// `idx` is a row or column of whole numbers from 1 to `limit`, of any dtype, on the CPU or on
// `device`. Returns them as a gap-free int row on `device`.
Matrix checked_indices(const Matrix& idx, Index limit, Device& device);
// The same on the device of `a`, which must have as many rows as there are indices.
Matrix index_for_each_row(const Matrix& a, const Matrix& idx, Index limit);

Matrix take_rows(Target out, const Matrix& a, const Matrix& idx);
Matrix take_cols(Target out, const Matrix& a, const Matrix& idx);
Matrix pick(Target out, const Matrix& a, const Matrix& idx);
Matrix sum_rows_by(Target out, const Matrix& a, const Matrix& idx, Index groups);
// Writes row i of `from` to row rows[i] of `into`, which may be compact. `rows` has been checked.
void put_rows(const Matrix& into, const Matrix& from, const Matrix& rows);
Matrix onehot(const Matrix& idx, Index classes, Placement placement);

}  // namespace lumat::ops
