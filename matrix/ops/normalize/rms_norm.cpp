#include "matrix/ops/normalize/rms_norm.h"

#include "matrix/ops/companion.h"

namespace lumat::ops {

Matrix rms_norm(Target out, const Matrix& a, const Matrix& gain, double epsilon) {
  check_real(a.dtype());
  if (!(epsilon >= 0)) fail("eps must be 0 or more, got ", epsilon);
  const View gains = for_each_row("gain", gain, a);
  return produce(out, a.shape(), a.placement(), reading(a, &gain), [&](const Matrix& result) {
    a.kernels().rms_norm(result.view(), a.view(), gains, epsilon);
  });
}

Matrix rms_norm_grad(const Matrix& grad, const Matrix& a, const Matrix& gain, double epsilon) {
  check_real(a.dtype());
  check_companion("grad", grad, a, a.shape());
  const View gains = for_each_row("gain", gain, a);
  return produce(nullptr, a.shape(), a.placement(), {}, [&](const Matrix& result) {
    a.kernels().rms_norm_grad(result.view(), grad.view(), a.view(), gains, epsilon);
  });
}

}  // namespace lumat::ops
