// Operations on each element, with broadcasting.
#pragma once

#include <initializer_list>
#include <span>

#include "matrix/ops/checks.h"

namespace lumat::ops {

// A matrix that the caller keeps alive, or a number.
struct Input {
  const Matrix* matrix = nullptr;
  double number = 0;

  Input() = default;
  Input(const Matrix& of) : matrix(&of) {}
  Input(double value) : number(value) {}
};

// The shape, dtype and device in which a formula is evaluated.
struct Layout {
  Shape shape;
  Placement placement;
};

// The layout to which the inputs stretch, a column with a row included.
Layout broadcast(std::span<const Input> inputs);
// How a kernel reads the input at that shape.
Operand operand(const Input& input, Shape shape);

using Parameters = std::array<double, MapArguments::kMaxParameters>;

Matrix map(Target out, Formula formula, std::span<const Input> inputs, Parameters parameters = {});

inline Matrix map(Target out, Formula formula, std::initializer_list<Input> inputs,
                  Parameters parameters = {}) {
  return map(out, formula, std::span(inputs), parameters);
}

// alpha·a + beta·b, which does not read an input whose factor is 0.
Matrix add(Target out, Input a, Input b, double alpha, double beta);
Matrix negate(const Matrix& a);
Matrix pow(Target out, const Matrix& a, double p);
Matrix clamp(Target out, const Matrix& a, double lo, double hi);
Matrix where(Target out, Input cond, Input a, Input b);

}  // namespace lumat::ops
