#include "matrix/ops/convolution/pooling.h"

namespace lumat::ops {
namespace {

struct Plan {
  Windows windows;
  Index channels;
  Shape result_shape;
};

Plan plan_for(const Matrix& images, const PoolingOptions& options) {
  check_real(images.dtype());
  const Index pixels = size_product(options.size.rows, options.size.cols);
  if (images.cols() % pixels != 0) {
    fail("x is ", images.shape(), ", but an image of ", options.size, " is a row of ", pixels,
         " values for each channel");
  }
  const auto& [down, across, fit] = options.window;
  if (2 * down.padding > down.kernel || 2 * across.padding > across.kernel) {
    fail("the padding may be at most half of the ", Shape{down.kernel, across.kernel},
         " kernel, got ", Shape{down.padding, across.padding});
  }
  const Windows windows = windows_over(images.rows(), options.size, options.window);
  const Index channels = images.cols() / pixels;
  const Index cols = size_product(size_product(windows.out.height(), windows.out.width), channels);
  return {windows, channels, {images.rows(), cols}};
}

}  // namespace

ImageResult pool(const Matrix& images, const PoolingOptions& options) {
  const Plan plan = plan_for(images, options);
  const auto compute = [&](const Matrix& out) {
    const Matrix in = as_pixels(images, plan.channels);
    in.kernels().pool(as_pixels(out, plan.channels).view(), in.view(),
                      {plan.windows, options.kind});
  };
  return {produce(nullptr, plan.result_shape, images.placement(), {}, compute),
          {plan.windows.out.height(), plan.windows.out.width}};
}

Matrix pool_grad(const Matrix& grad, const Matrix& images, const Matrix& result,
                 const PoolingOptions& options) {
  const Plan plan = plan_for(images, options);
  check_companion("grad", grad, images, plan.result_shape);
  check_companion("the result", result, images, plan.result_shape);
  return produce(nullptr, images.shape(), images.placement(), {}, [&](const Matrix& out) {
    const Matrix grads = as_pixels(grad, plan.channels);
    const Matrix in = as_pixels(images, plan.channels);
    const Matrix pooled = as_pixels(result, plan.channels);
    in.kernels().pool_grad(as_pixels(out, plan.channels).view(), grads.view(), in.view(),
                           {plan.windows, options.kind, pooled.view()});
  });
}

}  // namespace lumat::ops
