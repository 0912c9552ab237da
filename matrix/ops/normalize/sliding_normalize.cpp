#include "matrix/ops/normalize/sliding_normalize.h"

#include "kernels/common/normalize/sliding_window.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::ops {
namespace {

SlidingWindow window_over(const Matrix& x, const WindowOptions& options) {
  check_real(x.dtype());
  degrees_of_freedom(options.size, options.ddof);  // checks ddof
  if (options.mode == NormalizeMode::minmax) fail(R"(a window takes the mode "mean" or "meanvar")");
  const Index rows = x.rows();
  SlidingWindow window{
      .rows = rows, .divides = options.mode == NormalizeMode::meanvar, .ddof = options.ddof};
  // A window that would pass an end of the matrix moves inwards.
  if (options.is_centred) {
    window.before = options.size / 2;
    window.after = options.size - window.before;
    window.first_end = std::min(options.size, rows);
    window.last_first = rows - window.first_end;
  } else {
    window.first_end = std::min(options.min_size, rows);
    window.before = options.size + options.min_size - window.first_end;
    window.after = 1;
    window.last_first = rows;
  }
  return window;
}

}  // namespace

Matrix sliding_normalize(Target out, const Matrix& x, const WindowOptions& options) {
  const SlidingWindow window = window_over(x, options);
  return produce(out, x.shape(), x.placement(), reading(x), [&](const Matrix& result) {
    x.kernels().sliding_normalize(result.view(), x.view(), window);
  });
}

Matrix sliding_normalize_grad(const Matrix& grad, const Matrix& x, const WindowOptions& options) {
  const SlidingWindow window = window_over(x, options);
  check_target(grad, x.shape(), x.placement());
  return produce(nullptr, x.shape(), x.placement(), {}, [&](const Matrix& result) {
    x.kernels().sliding_normalize_grad(result.view(), grad.view(), x.view(), window);
  });
}

}  // namespace lumat::ops
