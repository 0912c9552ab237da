#include "matrix/ops/reduce.h"

#include <optional>

#include "kernels/reducers.h"

namespace lumat::ops {
namespace {

struct Recipe {
  Reduction reduction;
  std::optional<double> of_nothing;  // the result for no elements, if there is one
  double divisor = 1;
  bool take_root = false;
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
    const Results results{result.data(), axis == Axis::each_row ? result.stride() : 1, dtype,
                          recipe.divisor, recipe.take_root};
    if (axis == Axis::each_row) {
      a.kernels().reduce_rows(results, a.view(), recipe.reduction);
    } else if (axis == Axis::each_col && !(a.cols() == 1 && a.gap_free())) {
      a.kernels().reduce_cols(results, a.view(), recipe.reduction);
    } else {
      const Matrix one_row = without_gaps(a).reshaped({1, count});
      a.kernels().reduce_rows(results, one_row.view(), recipe.reduction);
    }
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
