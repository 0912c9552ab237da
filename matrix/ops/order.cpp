#include "matrix/ops/order.h"

namespace lumat::ops {
namespace {

// Kernels keep positions in 32 bits.
constexpr Index kLongestSort = (Index{1} << 31) - 1;

Sorted first_in_order(const Matrix& a, Index count, Order order) {
  check_real(a.dtype());
  if (a.cols() > kLongestSort) fail("sorts take up to ", kLongestSort, " values, got ", a.cols());
  const Shape shape{a.rows(), count};
  Sorted sorted{{shape, a.placement()}, {shape, a.placement_as(DType::int64)}};
  if (!sorted.values.empty()) {
    a.kernels().sort(sorted.values.view(), sorted.indices.view(), a.view(), order);
  }
  return sorted;
}

}  // namespace

Sorted rowsort(const Matrix& a, Order order) { return first_in_order(a, a.cols(), order); }

Sorted rowtopk(const Matrix& a, Index k) {
  if (k > a.cols()) fail("k is ", k, ", but a row of this ", a.shape(), " matrix has fewer values");
  return first_in_order(a, k, Order::descending);
}

Matrix searchsorted(Target out, const Matrix& sorted_row, const Matrix& a) {
  check_same_placement(sorted_row, a);
  check_real(a.dtype());
  if (sorted_row.rows() != 1) fail("sorted_row must be one row, got ", sorted_row.shape());
  return produce(out, a.shape(), a.placement_as(DType::int64), reading(a, &sorted_row),
                 [&](const Matrix& result) {
                   if (sorted_row.empty()) return fill(result, 1);
                   a.kernels().search(result.view(), sorted_row.view(), a.view());
                 });
}

}  // namespace lumat::ops
