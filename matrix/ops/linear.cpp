#include "matrix/ops/linear.h"

#include "kernels/quantized.h"
#include "matrix/ops/elementwise.h"

namespace lumat::ops {
namespace {

Index words_of_row(Index cols) {
  return Quantized{nullptr, 0, cols}.row_bytes() / element_size(DType::int64);
}

Quantized layout_of(const QuantizedMatrix& weight) {
  return {weight.bytes.data<std::int8_t>(), weight.bytes.rows(), weight.cols};
}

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

QuantizedMatrix::QuantizedMatrix(Matrix rows, Index count) : bytes(std::move(rows)), cols(count) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(bytes.data()) % 16 == 0;
  if (bytes.dtype() != DType::int64 || bytes.cols() != words_of_row(cols) || !bytes.gap_free() ||
      !is_aligned) {
    fail("the weight is not as lumat.quantize made it");
  }
}

QuantizedMatrix quantize(const Matrix& weight) {
  if (!is_compact(weight.dtype())) check_real(weight.dtype());
  QuantizedMatrix result(
      {{weight.rows(), words_of_row(weight.cols())}, weight.placement_as(DType::int64)},
      weight.cols());
  if (weight.empty()) return result;
  // Another dtype becomes float a few rows at a time, since weights may be most of the memory.
  constexpr Index kElementsAtOnce = Index{1} << 20;
  const Index step =
      weight.dtype() == DType::float32 ? weight.rows() : ceil_div(kElementsAtOnce, weight.cols());
  for (Index row = 0; row < weight.rows(); row += step) {
    const Shape shape{std::min(step, weight.rows() - row), weight.cols()};
    const Matrix floats = to(weight.block(row, 0, shape), weight.placement_as(DType::float32));
    floats.kernels().quantize(layout_of(result).some_rows(row, shape.rows), floats.view());
  }
  return result;
}

Matrix dequantize(const QuantizedMatrix& weight) {
  Matrix result(weight.shape(), weight.bytes.placement_as(DType::float32));
  if (!result.empty()) result.kernels().dequantize(result.view(), layout_of(weight));
  return result;
}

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
  check_compact_fits(x, weight.bytes);
  // For so tall an input, restoring the weights costs less than rounding the input would.
  if (x.rows() > 2 * weight.shape().rows) return linear(out, x, dequantize(weight), bias, factors);
  return produce_linear(out, x, weight.bytes, weight.shape(), bias,
                        [&](const Matrix& result, const void* bias_row) {
                          const Precision precision = factors.precision(x, x.rows());
                          const Matrix input = factors.prepare(x, precision);
                          x.kernels().quantized_linear(result.view(), input.view(),
                                                       layout_of(weight), {bias_row, precision});
                        });
}

}  // namespace lumat::ops
