// Normalization of each row by the statistics of the rows near it.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

// Kaldi's sliding window: `size` rows about each row, or else the row and the `size` before it,
// which near the start extend to the first `min_size`.
struct WindowOptions {
  Index size;
  bool is_centred;
  Index min_size;
  NormalizeMode mode;
  double ddof;
};

Matrix sliding_normalize(Target out, const Matrix& x, const WindowOptions& options);
Matrix sliding_normalize_grad(const Matrix& grad, const Matrix& x, const WindowOptions& options);

}  // namespace lumat::ops
