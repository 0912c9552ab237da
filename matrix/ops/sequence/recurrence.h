// One direction of an LSTM or GRU layer. kernels/common/sequence/recurrence.h has the shapes of the
// matrices.
#pragma once

#include "kernels/common/sequence/recurrence.h"
#include "matrix/ops/product/factors.h"
#include "matrix/ops/sequence/sequences.h"

namespace lumat::ops {

struct RecurrentLayer {
  Cell cell;
  Lengths lengths;
  bool reverse;
  const Matrix& weight;
  Factors& factors;
};

struct RecurrentOutputs {
  // A row for each of `projected`, and then the last states, reshaped to that width. They are one
  // matrix because a step of lumat.grad has one output.
  Matrix result;
  std::optional<Matrix> saved;
};

// `bias` and `first_state` may be null, for zeros.
RecurrentOutputs recur(const RecurrentLayer& layer, const Matrix* bias, const Matrix& projected,
                       const Matrix* first_state, bool saves);

struct RecurrentGradients {
  Matrix first_state;
  Matrix projected;
  std::optional<Matrix> recurrent;  // none if it is that of `projected`
};

// `grad` is that of the result.
RecurrentGradients recur_grad(const RecurrentLayer& layer, const Matrix& grad, const Matrix& saved);

}  // namespace lumat::ops
