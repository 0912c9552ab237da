// Attention, on packed sequences whose heads lie side by side along a row.
#pragma once

#include "matrix/ops/checks.h"
#include "matrix/ops/product/factors.h"
#include "matrix/ops/sequence/sequences.h"

namespace lumat::ops {

struct AttentionInputs {
  const Matrix& q;
  const Matrix& k;
  const Matrix& v;
  Index heads;
  Index kv_heads;
  bool causal;
  std::optional<double> scale;
  Lengths lengths;
  Lengths key_lengths;  // by default `lengths`
  Lengths key_starts;   // from 1; by default the sequences follow each other
  std::optional<Index> window;
  const Matrix* bias;
  double dropout;
  RandomKey random;  // for the dropout
  Factors& factors;
};

Matrix attention(Target out, const AttentionInputs& inputs);

// The result, and what its gradient needs of the softmax: two numbers for each query and head.
struct Attended {
  Matrix output;
  Matrix normalizers;
};

Attended attention_for_grad(const AttentionInputs& inputs);
// The gradients of q, k and v, and of the bias if there is one. With `joins`, the first three
// are the columns of one matrix.
std::vector<Matrix> attention_grad(const Matrix& grad, const Attended& forward,
                                   const AttentionInputs& inputs, bool joins);

}  // namespace lumat::ops
