#include "matrix/ops/reduce/reduce.h"

#include <optional>

#include "kernels/common/elementwise/formula_table.h"
#include "kernels/common/reduce/reducers.h"
#include "kernels/common/reduce/squares.h"
#include "matrix/ops/elementwise/elementwise.h"

namespace lumat::ops {
namespace {

struct Recipe {
  Reduction reduction;
  std::optional<double> of_nothing;  // the result for no elements, if there is one
  double divisor = 1;
  bool take_root = false;

  bool squares() const {
    return reduction == Reduction::sum_of_squares || reduction == Reduction::squared_deviations;
  }
};

Recipe recipe_for(Statistic statistic, Index count, double ddof) {
  switch (statistic) {
    case Statistic::sum: return {Reduction::sum, 0};
    case Statistic::abssum: return {Reduction::sum_of_magnitudes, 0};
    case Statistic::mean: return {Reduction::sum, kNaN<double>, static_cast<double>(count)};
    case Statistic::norm: return {Reduction::sum_of_squares, 0, 1, true};
    case Statistic::var:
    case Statistic::std:
      return {Reduction::squared_deviations, kNaN<double>, degrees_of_freedom(count, ddof),
              statistic == Statistic::std};
    case Statistic::max: return {Reduction::max};
    case Statistic::min: return {Reduction::min};
    case Statistic::argmax: return {Reduction::argmax};
    case Statistic::argmin: return {Reduction::argmin};
    case Statistic::logsumexp: break;
  }
  return {Reduction::logsumexp, -kInfinity<double>};
}

void run_kernel(const Matrix& result, const Matrix& a, Axis axis, const Recipe& recipe) {
  const Results results{result.data(), axis == Axis::each_row ? result.stride() : 1, result.dtype(),
                        recipe.divisor, recipe.take_root};
  if (axis == Axis::each_row) {
    a.kernels().reduce_rows(results, a.view(), recipe.reduction);
  } else if (axis == Axis::each_col && !(a.cols() == 1 && a.gap_free())) {
    a.kernels().reduce_cols(results, a.view(), recipe.reduction);
  } else {
    const Matrix one_row = without_gaps(a).reshaped({1, a.size()});
    a.kernels().reduce_rows(results, one_row.view(), recipe.reduction);
  }
}

// The part of a matrix that belongs to `count` results from `first` on.
Matrix lines_of(const Matrix& a, Axis axis, Index first, Index count) {
  if (axis == Axis::each_row) return a.block(first, 0, {count, a.cols()});
  return axis == Axis::each_col ? a.block(0, first, {a.rows(), count}) : a;
}

// The CPU squares doubles as they are, which is fastest. The rare rows or columns whose squares
// have left the range are then measured again, in a unit. A GPU's kernels choose one as they go.
void remeasure_extreme_lines(const Matrix& result, const Matrix& a, Axis axis,
                             const Recipe& recipe) {
  constexpr Index kMostScanned = 2048;  // beyond which two kernels are quicker
  if (result.size() > kMostScanned && is_moderate(reduce_to_number(result, Statistic::min)) &&
      is_moderate(reduce_to_number(result, Statistic::max))) {
    return;
  }
  double* const values = result.data<double>();
  const Index step = axis == Axis::each_row ? result.stride() : 1;
  Index first = 0;
  Index end = result.size();
  while (first < end && is_moderate(values[first * step])) ++first;
  while (first < end && is_moderate(values[(end - 1) * step])) --end;
  if (first == end) return;

  const Matrix magnitudes =
      reduce(nullptr, lines_of(a, axis, first, end - first), axis, Statistic::abssum);
  for (Index k = first; k < end; ++k) {
    const double magnitude = magnitudes.data<double>()[k - first];
    const double unit = unit_for_squares(magnitude);
    double& value = values[k * step];
    if (is_moderate(value) || magnitude == 0 || unit == 1) continue;
    const Matrix scaled = map(nullptr, Formula::div_elem, {lines_of(a, axis, k, 1), unit});
    run_kernel(lines_of(result, axis, k, 1), scaled, Axis::all, recipe);
    value = recipe.take_root ? value * unit : value * unit * unit;
  }
}

Matrix reduce_as(DType dtype, Target out, const Matrix& a, Axis axis, Statistic statistic,
                 double ddof) {
  check_real(a.dtype());
  const Shape shape{axis == Axis::each_row ? a.rows() : 1, axis == Axis::each_col ? a.cols() : 1};
  const Index count =
      (axis == Axis::each_row ? 1 : a.rows()) * (axis == Axis::each_col ? 1 : a.cols());
  const Recipe recipe = recipe_for(statistic, count, ddof);
  if (count == 0 && !recipe.of_nothing) {
    fail("the matrix is ", a.shape(), ", so there is no element to choose from");
  }
  return produce(out, shape, a.placement_as(dtype), reading(a), [&](const Matrix& result) {
    if (count == 0) return fill(result, *recipe.of_nothing);
    run_kernel(result, a, axis, recipe);
    if (recipe.squares() && a.placement() == Placement{DType::float64, &Device::cpu()})
      remeasure_extreme_lines(result, a, axis, recipe);
  });
}

}  // namespace

double degrees_of_freedom(Index count, double ddof) {
  if (!(ddof >= 0)) fail("ddof must be 0 or more, got ", ddof);
  const double degrees = static_cast<double>(count) - ddof;
  return degrees > 0 ? degrees : kNaN<double>;
}

Matrix reduce(Target out, const Matrix& a, Axis axis, Statistic statistic, double ddof) {
  const bool is_position = statistic == Statistic::argmax || statistic == Statistic::argmin;
  return reduce_as(is_position ? DType::int64 : a.dtype(), out, a, axis, statistic, ddof);
}

double reduce_to_number(const Matrix& a, Statistic statistic) {
  return element(reduce_as(DType::float64, nullptr, a, Axis::all, statistic, 1), 0, 0);
}

}  // namespace lumat::ops
