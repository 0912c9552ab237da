#include "matrix/ops/create.h"

#include "matrix/ops/rearrange/order.h"

namespace lumat::ops {

Matrix full(Shape shape, Placement placement, double value) {
  Matrix result(shape, placement);
  fill(result, value);
  return result;
}

Matrix eye(Index size, Placement placement) {
  Matrix result = full({size, size}, placement, 0);
  fill(result.diagonal(), 1);
  return result;
}

Matrix arange(double first, double last, Placement placement) {
  const double count = std::floor(last - first) + 1;
  if (!std::isfinite(count) || count > kMaxSize) {
    fail("the range from ", first, " to ", last, " must be finite, with at most 2^48 values");
  }
  check_fits(first, placement.dtype);
  if (is_compact(placement.dtype))
    return to(arange(first, last, {DType::float64, placement.device}), placement);
  Matrix result({1, static_cast<Index>(std::max(count, 0.0))}, placement);
  if (!result.empty()) result.kernels().arange(result.view(), first);
  return result;
}

Matrix random(Shape shape, Placement placement, Distribution distribution, RandomKey& key) {
  if (!is_real(placement.dtype)) {
    fail(R"(dtype must be "float" or "double", got ")", placement.dtype, "\"");
  }
  Matrix result(shape, placement);
  if (!result.empty()) result.kernels().random(result.view(), distribution, key);
  ++key.draw;
  return result;
}

// The order of random doubles, among which ties are too rare to bias it.
Matrix randperm(Index count, Placement placement, RandomKey& key) {
  const Matrix keys =
      random({1, count}, {DType::float64, placement.device}, Distribution::uniform, key);
  return to(rowsort(keys, Order::ascending).indices.reshaped({count, 1}), placement);
}

}  // namespace lumat::ops
