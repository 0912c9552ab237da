#include "matrix/ops/checks.h"

#include <algorithm>

namespace lumat::ops {

void check_real(DType dtype) {
  if (is_real(dtype)) return;
  fail("needs a float or double matrix, got ", is_integer(dtype) ? "an " : "a ", dtype,
       R"( one; convert it with m:to{dtype = "float"})");
}

void check_same_device(const Matrix& a, const Matrix& b) {
  if (&a.device() == &b.device()) return;
  fail("devices differ: ", a.device().name(), " and ", b.device().name(),
       "; move one with m:to{device = ...}");
}

void check_same_placement(const Matrix& a, const Matrix& b) {
  if (a.dtype() != b.dtype()) {
    fail("dtypes differ: ", a.dtype(), " and ", b.dtype(), "; convert one with m:to{dtype = ...}");
  }
  check_same_device(a, b);
}

void check_fits(double value, DType dtype) {
  if (!is_integer(dtype) || is_int(value)) return;
  fail("an int matrix holds whole numbers of 64 bits, got ", value,
       R"(; convert it with m:to{dtype = "float"})");
}

void check_target(const Matrix& out, Shape shape, Placement placement) {
  if (out.shape() != shape) fail("out is ", out.shape(), ", but the result is ", shape);
  if (out.placement() != placement) {
    fail("out is ", out.dtype(), " on ", out.device().name(), ", but the result is ",
         placement.dtype, " on ", placement.device->name());
  }
}

bool Sources::endangered_by(const Matrix& out) const {
  return std::any_of(matrices.begin(), matrices.end(), [&](const Matrix* source) {
    return source != nullptr && out.may_overlap(*source) &&
           !(works_in_place && out.same_view(*source));
  });
}

}  // namespace lumat::ops
