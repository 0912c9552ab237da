#include "matrix/ops/elementwise/elementwise.h"

#include <algorithm>
#include <optional>

#include "kernels/common/elementwise/formula_table.h"

namespace lumat::ops {
namespace {

std::string shapes_of(std::span<const Input> inputs) {
  std::string text;
  for (const Input& input : inputs) {
    if (input.matrix != nullptr) text += join(text.empty() ? "" : " and ", input.matrix->shape());
  }
  return text;
}

Layout checked_layout(Target out, std::span<const Input> inputs) {
  const Layout layout = broadcast(inputs);
  const auto has_full_shape = [&](const Input& input) {
    return input.matrix != nullptr && input.matrix->shape() == layout.shape;
  };
  if (out == nullptr && std::none_of(inputs.begin(), inputs.end(), has_full_shape)) {
    fail("a column with a row (", shapes_of(inputs),
         ") is usually a slip; transpose one, or write ", "into an out of ", layout.shape,
         " if you mean every pair");
  }
  return layout;
}

Matrix evaluate(Target out, Layout layout, Formula formula, std::span<const Input> inputs,
                Parameters parameters = {}) {
  const DType dtype = layout.placement.dtype;
  if (info(formula).domain == Domain::reals || !is_integer(dtype)) check_real(dtype);
  Sources sources{{}, true};
  MapArguments arguments{{}, {parameters[0], parameters[1]}};
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k].matrix == nullptr) check_fits(inputs[k].number, dtype);
    sources.matrices[k] = inputs[k].matrix;
    arguments.inputs[k] = operand(inputs[k], layout.shape);
  }
  return produce(out, layout.shape, layout.placement, sources, [&](const Matrix& result) {
    result.kernels().map(result.view(), formula, arguments);
  });
}

Matrix compare_ints(Target out, Layout layout, Formula formula, std::span<const Input> inputs) {
  const Placement floats{DType::float32, layout.placement.device};
  return produce(out, layout.shape, floats, {}, [&](const Matrix& result) {
    std::array pair{inputs[0], inputs[1]};
    std::optional<Matrix> as_double;
    const int number = pair[0].matrix == nullptr ? 0 : 1;
    if (pair[number].matrix == nullptr && !is_int(pair[number].number)) {
      layout.placement.dtype = DType::float64;
      pair[1 - number] = as_double.emplace(to(*pair[1 - number].matrix, layout.placement));
    }
    copy(result, evaluate(nullptr, layout, formula, pair));
  });
}

}  // namespace

Layout broadcast(std::span<const Input> inputs) {
  const Matrix* first = nullptr;
  Shape shape{1, 1};
  const auto stretch = [&](Index& size, Index other) {
    if (size == 1) size = other;
    if (other == 1 || other == size) return;
    fail("shapes do not broadcast: ", shapes_of(inputs), "; each size must match or be 1");
  };
  for (const Input& input : inputs) {
    if (input.matrix == nullptr) continue;
    if (first == nullptr) first = input.matrix;
    check_same_placement(*first, *input.matrix);
    stretch(shape.rows, input.matrix->rows());
    stretch(shape.cols, input.matrix->cols());
  }
  if (first == nullptr) fail("at least one input must be a matrix");
  return {shape, first->placement()};
}

Operand operand(const Input& input, Shape shape) {
  if (input.matrix == nullptr) return {nullptr, 0, 0, input.number};
  const Matrix& matrix = *input.matrix;
  const Index row_step = matrix.rows() == 1 ? 0 : matrix.stride();
  // A column that fills a one-column result counts as full, so that it can be read as one row.
  const bool is_full = matrix.cols() == shape.cols && (shape.cols > 1 || matrix.rows() > 1);
  return {matrix.data(), row_step, is_full ? 1 : 0, 0};
}

Matrix map(Target out, Formula formula, std::span<const Input> inputs, Parameters parameters) {
  const Layout layout = checked_layout(out, inputs);
  if (info(formula).domain == Domain::comparison && is_integer(layout.placement.dtype)) {
    return compare_ints(out, layout, formula, inputs);
  }
  return evaluate(out, layout, formula, inputs, parameters);
}

Matrix add(Target out, Input a, Input b, double alpha, double beta) {
  const std::array both{a, b};
  const Layout layout = checked_layout(out, both);
  if (alpha == 1 && beta == 1) return evaluate(out, layout, Formula::plus, both);
  if (alpha == 1 && beta == -1) return evaluate(out, layout, Formula::minus, both);
  if (alpha != 0 && beta != 0) {
    return evaluate(out, layout, Formula::weighted_sum, both, {alpha, beta});
  }
  const std::array remaining{alpha != 0 ? a : (beta != 0 ? b : Input(0.0))};
  return evaluate(out, layout, Formula::scale, remaining, {alpha + beta});
}

Matrix negate(const Matrix& a) {
  if (is_integer(a.dtype())) return map(nullptr, Formula::minus, {0.0, a});
  return map(nullptr, Formula::scale, {a}, {-1});
}

Matrix pow(Target out, const Matrix& a, double p) {
  check_real(a.dtype());
  if (!std::isfinite(p)) fail("p must be finite, got ", p);
  if (p == 0) return evaluate(out, {a.shape(), a.placement()}, Formula::identity, {{Input(1.0)}});
  if (p == 1) return map(out, Formula::identity, {a});
  if (p == 2) return map(out, Formula::square, {a});
  if (p == 0.5) return map(out, Formula::sqrt, {a});
  if (p == -1) return map(out, Formula::div_elem, {1.0, a});
  return map(out, Formula::pow, {a}, {p});
}

Matrix clamp(Target out, const Matrix& a, double lo, double hi) {
  if (!(lo <= hi)) fail("lo must not exceed hi, got ", lo, " and ", hi);
  return map(out, Formula::clamp, {a}, {lo, hi});
}

Matrix where(Target out, Input cond, Input a, Input b) {
  const Matrix* values = a.matrix != nullptr ? a.matrix : b.matrix;
  if (cond.matrix == nullptr) return map(out, Formula::where, {cond.number != 0 ? 1.0 : 0.0, a, b});
  const DType own_dtype = cond.matrix->dtype();
  const DType default_dtype = is_real(own_dtype) ? own_dtype : DType::float32;
  const DType dtype = values != nullptr ? values->dtype() : default_dtype;
  if (dtype == own_dtype) return map(out, Formula::where, {cond, a, b});
  // A tiny double would become 0 as a float, so it is compared first.
  const Matrix flags = to(map(nullptr, Formula::ne, {cond, 0.0}), cond.matrix->placement_as(dtype));
  return map(out, Formula::where, {flags, a, b});
}

}  // namespace lumat::ops
