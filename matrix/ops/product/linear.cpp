#include "matrix/ops/product/linear.h"

#include <utility>

#include "kernels/common/elementwise/formula_table.h"
#include "matrix/ops/companion.h"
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

void check_steps(const Matrix& x, Shape weight_shape, const LinearSteps& steps) {
  if (x.cols() != weight_shape.cols) {
    fail("x is ", x.shape(), ", but the ", weight_shape, " weight takes ", weight_shape.cols,
         " columns");
  }
  const Shape shape{x.rows(), weight_shape.rows};
  if (steps.factor != nullptr) check_companion("the factor", *steps.factor, x, shape);
  if (steps.addend != nullptr) check_companion("the addend", *steps.addend, x, shape);
  if (steps.bias == nullptr) return;
  check_same_placement(x, *steps.bias);
  const auto fits = [](Index size, Index wanted) { return size == wanted || size == 1; };
  if (!fits(steps.bias->rows(), shape.rows) || !fits(steps.bias->cols(), shape.cols)) {
    fail("the weight is ", weight_shape, ", so bias must be 1x", shape.cols, ", got ",
         steps.bias->shape());
  }
}

// The steps that follow the product, each in place.
class MapSteps {
 public:
  MapSteps(const Matrix& result, const LinearSteps& steps) {
    const auto add = [&](Formula formula, const Matrix* other) {
      MapStep& step =
          list_[count_++] = {result.view(), formula, {{operand(result, result.shape())}}};
      if (other != nullptr) step.arguments.inputs[1] = operand(*other, result.shape());
    };
    if (steps.bias != nullptr) add(Formula::plus, steps.bias);
    if (steps.activation) add(*steps.activation, nullptr);
    if (steps.factor != nullptr) add(Formula::mul_elem, steps.factor);
    if (steps.addend != nullptr) add(Formula::plus, steps.addend);
  }

  FollowUps follow_ups() const { return {list_, count_}; }
  void run(const Kernels& kernels) const {
    for (const MapStep& step : std::span(list_, count_))
      kernels.map(step.out, step.formula, step.arguments);
  }

 private:
  MapStep list_[4];
  int count_ = 0;
};

// Has multiply(result, x, options) compute it, once the shapes are checked and unless there is
// nothing to sum.
template <class Multiply>
Matrix produce_linear(Target out, const Matrix& x, const Matrix& weight, Shape weight_shape,
                      LinearSteps steps, Factors& factors, Multiply multiply) {
  check_steps(x, weight_shape, steps);
  const Shape shape{x.rows(), weight_shape.rows};
  const bool is_on_cpu = x.device().is_cpu();
  // A GPU writes the result in several launches, so `out` gets it only when all have succeeded.
  const Sources sources{{&x, &weight, steps.bias, is_on_cpu ? nullptr : out}, false};
  return produce(out, shape, x.placement(), sources, [&](const Matrix& result) {
    if (x.cols() == 0) {
      fill(result, 0);
      return MapSteps(result, steps).run(x.kernels());
    }
    LinearOptions options{.precision = factors.precision(x, x.rows())};
    if (steps.bias != nullptr && steps.bias->shape() == Shape{1, shape.cols})
      options.bias = std::exchange(steps.bias, nullptr)->data();
    const MapSteps rest(result, steps);
    if (is_on_cpu) options.follow_ups = rest.follow_ups();
    const Matrix input = factors.prepare(x, options.precision);
    multiply(result.view(), input.view(), options);
    if (!is_on_cpu) rest.run(x.kernels());
  });
}

}  // namespace

Matrix linear(Target out, const Matrix& x, const Matrix& weight, const LinearSteps& steps,
              Factors& factors) {
  check_real(x.dtype());
  is_compact(weight.dtype()) ? check_compact_fits(x, weight) : check_same_placement(x, weight);
  const auto multiply = [&](View result, View input, LinearOptions options) {
    const Matrix weights = factors.prepare(weight, options.precision);
    x.kernels().linear(result, input, weights.view(), options);
  };
  return produce_linear(out, x, weight, weight.shape(), steps, factors, multiply);
}

Matrix linear(Target out, const Matrix& x, const QuantizedMatrix& weight, const LinearSteps& steps,
              Factors& factors) {
  check_compact_fits(x, weight.words);
  const auto multiply = [&](View result, View input, LinearOptions options) {
    x.kernels().quantized_linear(result, input, weight.view(), options);
  };
  return produce_linear(out, x, weight.words, weight.shape(), steps, factors, multiply);
}

}  // namespace lumat::ops
