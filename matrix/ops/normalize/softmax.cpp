#include "matrix/ops/normalize/softmax.h"

#include "kernels/common/elementwise/formula_table.h"
#include "matrix/ops/create.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/reduce/cumsum.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::ops {
namespace {

// Checks all rows with one wait for the device: each row's least weight becomes NaN if its total is
// 0 or not finite, and then one minimum tells.
void check_weights(const Matrix& weights, const Matrix& totals) {
  const Matrix least = reduce(nullptr, weights, Axis::each_row, Statistic::min);
  const Matrix one_if_usable = map(nullptr, Formula::div_elem, {totals, totals});
  const Matrix verdicts = map(nullptr, Formula::mul_elem, {least, one_if_usable});
  if (reduce_to_number(verdicts, Statistic::min) >= 0) return;
  const auto row = static_cast<Index>(reduce_to_number(verdicts, Statistic::argmin));
  fail("probabilities must be finite, 0 or more, and not all 0; row ", row, " has the minimum ",
       element(least, row - 1, 0), " and the sum ", element(totals, row - 1, 0));
}

}  // namespace

Matrix softmax(Target out, const Matrix& a, SoftmaxForm form) {
  check_real(a.dtype());
  return produce(out, a.shape(), a.placement(), in_place_of(a),
                 [&](const Matrix& result) { a.kernels().softmax(result.view(), a.view(), form); });
}

Matrix softmax_grad(Target out, const Matrix& grad, const Matrix& output) {
  check_same_placement(grad, output);
  check_real(grad.dtype());
  if (grad.shape() != output.shape()) {
    fail("shapes differ: grad is ", grad.shape(), " and output is ", output.shape());
  }
  return produce(out, grad.shape(), grad.placement(), in_place_of(grad, &output),
                 [&](const Matrix& result) {
                   grad.kernels().softmax_grad(result.view(), grad.view(), output.view());
                 });
}

Matrix rowsample(Target out, const Matrix& weights, RandomKey& key) {
  check_real(weights.dtype());
  if (weights.cols() == 0) fail("the matrix is ", weights.shape(), ", so there is nothing to draw");
  const Shape shape{weights.rows(), 1};
  return produce(out, shape, weights.placement_as(DType::int64), {}, [&](const Matrix& result) {
    // In double, so that a small weight late in a long row still moves the running sum.
    const Matrix precise = to(weights, weights.placement_as(DType::float64));
    const Matrix running = rowcumsum(nullptr, precise);
    const Matrix totals = running.col(running.cols() - 1);
    check_weights(precise, totals);
    // The draws lie in (0, total], so none selects a weight of 0.
    const Matrix draws = random(shape, precise.placement(), Distribution::uniform, key);
    map(&draws, Formula::minus, {1.0, draws});
    map(&draws, Formula::mul_elem, {draws, totals});
    running.kernels().search(result.view(), running.view(), draws.view());
  });
}

}  // namespace lumat::ops
