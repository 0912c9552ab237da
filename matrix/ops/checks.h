// The rules that operations share, and the one place that deals with `out`.
#pragma once

#include "matrix/ops/copy.h"

namespace lumat::ops {

// The matrix to write into, or null for a new one.
using Target = const Matrix*;

inline bool is_int(double value) {
  return value >= -0x1p63 && value < 0x1p63 && value == std::trunc(value);
}

void check_real(DType dtype);
void check_same_device(const Matrix& a, const Matrix& b);
void check_same_placement(const Matrix& a, const Matrix& b);
// That a number can be an element of the dtype.
void check_fits(double value, DType dtype);
void check_target(const Matrix& out, Shape shape, Placement placement);

// What a kernel reads. Null entries stand for Lua numbers.
struct Sources {
  std::array<const Matrix*, MapArguments::kMaxInputs> matrices;
  // Whether the kernel can write over a source that is the very same view.
  bool works_in_place;

  bool endangered_by(const Matrix& out) const;
};

inline Sources reading(const Matrix& a, const Matrix* b = nullptr) { return {{&a, b}, false}; }
inline Sources in_place_of(const Matrix& a, const Matrix* b = nullptr) { return {{&a, b}, true}; }

// Has compute(result) fill the result of an operation, unless that is empty. If writing to `out`
// could spoil a source, the result goes through a new matrix.
template <class Compute>
Matrix produce(Target out, Shape shape, Placement placement, const Sources& sources,
               Compute compute) {
  if (out != nullptr) check_target(*out, shape, placement);
  const bool direct = out != nullptr && !sources.endangered_by(*out);
  Matrix result = direct ? *out : Matrix(shape, placement);
  if (!result.empty()) compute(result);
  if (out == nullptr || direct) return result;
  copy(*out, result);
  return *out;
}

}  // namespace lumat::ops
