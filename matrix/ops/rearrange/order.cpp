#include "matrix/ops/rearrange/order.h"

#include "kernels/common/elementwise/formula_table.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/reduce/reduce.h"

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

// As rowsort leaves a row, with NaN last. Waits for the device.
void check_ascends(const Matrix& row) {
  if (row.cols() < 2) return;
  const Matrix earlier = row.block(0, 0, {1, row.cols() - 1});
  const Matrix later = row.block(0, 1, earlier.shape());
  const Matrix is_in_order = map(nullptr, Formula::le, {earlier, later});
  if (reduce_to_number(is_in_order, Statistic::min) == 1) return;
  map(&is_in_order, Formula::maximum, {is_in_order, map(nullptr, Formula::ne, {later, later})});
  const auto place = static_cast<Index>(reduce_to_number(is_in_order, Statistic::argmin));
  if (element(is_in_order, 0, place - 1) == 1) return;
  fail("sorted_row must ascend, but ", element(row, 0, place - 1), " in column ", place,
       " is followed by ", element(row, 0, place), "; sort it with rowsort");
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
  check_ascends(sorted_row);
  return search_unchecked(out, sorted_row, a);
}

Matrix search_unchecked(Target out, const Matrix& sorted_row, const Matrix& a) {
  return produce(out, a.shape(), a.placement_as(DType::int64), reading(a, &sorted_row),
                 [&](const Matrix& result) {
                   if (sorted_row.empty()) return fill(result, 1);
                   a.kernels().search(result.view(), sorted_row.view(), a.view());
                 });
}

}  // namespace lumat::ops
