// Attention and rotary positions, on packed sequences whose heads lie side by side along a row.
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
  Factors& factors;
};

Matrix attention(Target out, const AttentionInputs& inputs);

// The result, and what its gradient needs of the softmax: two numbers for each query and head.
struct Attended {
  Matrix output;
  Matrix normalizers;
};

Attended attention_for_grad(const AttentionInputs& inputs);
// The gradients of q, k and v.
std::array<Matrix, 3> attention_grad(const Matrix& grad, const Attended& forward,
                                     const AttentionInputs& inputs);

struct RopeSettings {
  Index heads;
  double base;
  std::optional<std::vector<double>> frequencies;  // in place of the powers of `base`
  Index first;                                     // from 1
  Lengths lengths;
  bool interleaved;
  bool turns_back;  // which gives the gradient
};

Matrix rope(Target out, const Matrix& a, const RopeSettings& settings);

}  // namespace lumat::ops
