#include "matrix/ops/reduce/cumsum.h"

namespace lumat::ops {

Matrix rowcumsum(Target out, const Matrix& a) {
  check_real(a.dtype());
  return produce(out, a.shape(), a.placement(), in_place_of(a),
                 [&](const Matrix& result) { a.kernels().cumsum_rows(result.view(), a.view()); });
}

Matrix colcumsum(Target out, const Matrix& a) {
  check_real(a.dtype());
  return produce(out, a.shape(), a.placement(), in_place_of(a),
                 [&](const Matrix& result) { a.kernels().cumsum_cols(result.view(), a.view()); });
}

}  // namespace lumat::ops
