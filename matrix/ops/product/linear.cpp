#include "matrix/ops/product/linear.h"

#include "matrix/ops/elementwise/elementwise.h"

namespace lumat::ops {
namespace {

void check_compact_fits(const Matrix& x, const Matrix& weight) {
  if (x.dtype() != DType::float32) {
    fail("a compact weight takes a float input, got ", x.dtype(),
         R"(; convert it with m:to{dtype = "float"})");
  }
  check_same_device(x, weight);
}

// Has multiply(result, bias_row) compute it, once the shapes are checked and unless there is
// nothing to sum.
template <class Multiply>
Matrix produce_linear(Target out, const Matrix& x, const Matrix& weight, Shape weight_shape,
                      const Matrix* bias, Multiply multiply) {
  if (x.cols() != weight_shape.cols) {
    fail("x is ", x.shape(), ", but the ", weight_shape, " weight takes ", weight_shape.cols,
         " columns");
  }
  const Shape shape{x.rows(), weight_shape.rows};
  if (bias != nullptr) {
    check_same_placement(x, *bias);
    const auto fits = [](Index size, Index wanted) { return size == wanted || size == 1; };
    if (!fits(bias->rows(), shape.rows) || !fits(bias->cols(), shape.cols)) {
      fail("the weight is ", weight_shape, ", so bias must be 1x", shape.cols, ", got ",
           bias->shape());
    }
  }
  // A GPU writes the result in several launches, so `out` gets it only when all have succeeded.
  const Sources sources{{&x, &weight, bias, x.device().is_cpu() ? nullptr : out}, false};
  return produce(out, shape, x.placement(), sources, [&](const Matrix& result) {
    const bool fuses_bias =
        bias != nullptr && bias->shape() == Shape{1, shape.cols} && x.cols() > 0;
    x.cols() > 0 ? multiply(result, fuses_bias ? bias->data() : nullptr) : fill(result, 0);
    if (bias != nullptr && !fuses_bias) add(&result, result, *bias, 1, 1);
  });
}

}  // namespace

Matrix linear(Target out, const Matrix& x, const Matrix& weight, const Matrix* bias,
              Factors& factors) {
  check_real(x.dtype());
  is_compact(weight.dtype()) ? check_compact_fits(x, weight) : check_same_placement(x, weight);
  return produce_linear(
      out, x, weight, weight.shape(), bias, [&](const Matrix& result, const void* bias_row) {
        const Precision precision = factors.precision(x, x.rows());
        const Matrix input = factors.prepare(x, precision);
        const Matrix weights = factors.prepare(weight, precision);
        x.kernels().linear(result.view(), input.view(), weights.view(), {bias_row, precision});
      });
}

Matrix linear(Target out, const Matrix& x, const QuantizedMatrix& weight, const Matrix* bias,
              Factors& factors) {
  check_compact_fits(x, weight.words);
  return produce_linear(out, x, weight.words, weight.shape(), bias,
                        [&](const Matrix& result, const void* bias_row) {
                          const Precision precision = factors.precision(x, x.rows());
                          const Matrix input = factors.prepare(x, precision);
                          x.kernels().quantized_linear(result.view(), input.view(), weight.view(),
                                                       {bias_row, precision});
                        });
}

}  // namespace lumat::ops
