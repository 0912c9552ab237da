#include "matrix/ops/product.h"

#include "matrix/ops/elementwise.h"

namespace lumat::ops {
namespace {

Shape as_factor(const Matrix& matrix, bool transposed) {
  return transposed ? Shape{matrix.cols(), matrix.rows()} : matrix.shape();
}

}  // namespace

Matrix mul(Target out, const Matrix& a, const Matrix& b, Product product) {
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
  return produce(out, shape, a.placement(), reading(a, &b), [&](const Matrix& result) {
    if (out != nullptr && product.beta != 0) copy(result, *out);
    if (left.cols == 0 || product.alpha == 0) {
      add(&result, result, result, product.beta, 0);
    } else {
      a.kernels().multiply(result.view(), a.view(), b.view(), product);
    }
  });
}

}  // namespace lumat::ops
