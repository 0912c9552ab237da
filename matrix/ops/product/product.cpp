#include "matrix/ops/product/product.h"

#include "matrix/ops/elementwise/elementwise.h"

namespace lumat::ops {
namespace {

Shape as_factor(const Matrix& matrix, bool transposed) {
  return transposed ? Shape{matrix.cols(), matrix.rows()} : matrix.shape();
}

}  // namespace

Matrix mul(Target out, const Matrix& a, const Matrix& b, Product product, Factors& factors) {
  check_same_placement(a, b);
  check_real(a.dtype());
  if (out == nullptr && product.beta != 0) {
    fail("beta must be 0 for a new result, got ", product.beta,
         "; to add to a matrix, use out:mul(a, b, alpha, beta)");
  }
  const Shape left = as_factor(a, product.transpose_a);
  const Shape right = as_factor(b, product.transpose_b);
  if (left.cols != right.rows) {
    fail("inner sizes differ: ", left, " times ", right,
         product.transpose_a || product.transpose_b ? ", after transposing" : "");
  }
  const Shape shape{left.rows, right.cols};
  product.precision = factors.precision(a, shape.rows);
  // A GPU may write a rounded product in several launches, so `out` gets it only after the last.
  const bool is_piecemeal = product.precision == Precision::bfloat16 && !a.device().is_cpu();
  const Sources sources{{&a, &b, is_piecemeal ? out : nullptr}, false};
  return produce(out, shape, a.placement(), sources, [&](const Matrix& result) {
    if (out != nullptr && product.beta != 0) copy(result, *out);
    if (left.cols == 0 || product.alpha == 0) {
      add(&result, result, result, product.beta, 0);
    } else {
      const Matrix of_a = factors.prepare(a, product.precision);
      const Matrix of_b = factors.prepare(b, product.precision);
      a.kernels().multiply(result.view(), of_a.view(), of_b.view(), product);
    }
  });
}

}  // namespace lumat::ops
