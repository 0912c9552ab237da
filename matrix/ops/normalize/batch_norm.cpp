#include "matrix/ops/normalize/batch_norm.h"

#include "kernels/common/elementwise/formula_table.h"
#include "kernels/common/normalize/batch_norm.h"
#include "matrix/ops/convolution/images.h"
#include "matrix/ops/create.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/normalize/normalize.h"

namespace lumat::ops {
namespace {

// A row for each pixel. Rows that are single pixels may keep their gaps.
Matrix pixels_of(const Matrix& x, const Matrix& gain) {
  check_real(x.dtype());
  check_same_placement(x, gain);
  if (gain.rows() == 1 && gain.cols() == x.cols()) return x;
  if (gain.rows() != 1 || gain.empty() || x.cols() % gain.cols() != 0) {
    fail("x is ", x.shape(), ", so gain must be a row whose length divides ", x.cols(), ", got ",
         gain.shape());
  }
  return as_pixels(x, gain.cols());
}

}  // namespace

BatchNormed batch_norm(const Matrix& x, const Matrix& gain, const Matrix& bias, double epsilon,
                       const Matrix* mean, const Matrix* variance) {
  const Matrix in = pixels_of(x, gain);
  check_companion("bias", bias, x, gain.shape());
  if (!(epsilon >= 0)) fail("eps must be 0 or more, got ", epsilon);
  if ((mean == nullptr) != (variance == nullptr)) fail("give both mean and var, or neither");
  if (mean != nullptr) {
    check_companion("mean", *mean, x, gain.shape());
    check_companion("var", *variance, x, gain.shape());
  }
  const Shape moments_shape{kMomentRows, in.cols()};
  const Placement doubles = x.placement_as(DType::float64);
  Matrix result(x.shape(), x.placement());
  if (x.empty()) return {result, full(moments_shape, doubles, kNaN<double>)};

  const Matrix moments(moments_shape, doubles);
  const Stats stats = mean != nullptr ? Stats(0, x.device()) : Stats(in);
  const Matrix scaling({kScalingRows, in.cols()}, x.placement());
  x.kernels().batch_norm(scaling.view(), in.view(),
                         {.moments = moments.view(),
                          .summaries = {stats.table().view(), static_cast<double>(stats.count())},
                          .mean = mean != nullptr ? mean->data() : nullptr,
                          .variance = mean != nullptr ? variance->data() : nullptr,
                          .gain = gain.data(),
                          .bias = bias.data(),
                          .epsilon = epsilon});
  const Matrix out = as_pixels(result, in.cols());
  map(&out, Formula::rescale,
      {in, scaling.row(kCentreRow), scaling.row(kGainRow), scaling.row(kOffsetRow)});
  return {result, moments};
}

BatchNormGradients batch_norm_grad(const Matrix& grad, const Matrix& x, const Matrix& gain,
                                   const Matrix& moments, BatchNormGradOptions options) {
  const Matrix in = pixels_of(x, gain);
  check_companion("grad", grad, x, x.shape());
  check_target(moments, {kMomentRows, in.cols()}, x.placement_as(DType::float64));
  if (x.empty()) fail("an empty result has no gradient");
  const Matrix grads = pixels_of(grad, gain);
  BatchNormGradients gradients{{{options.wants_x ? x.rows() : 0, x.cols()}, x.placement()},
                               {gain.shape(), x.placement()},
                               {gain.shape(), x.placement()}};
  x.kernels().batch_norm_grad(as_pixels(gradients.x, in.cols()).view(), grads.view(), in.view(),
                              {.gain_grad = gradients.gain.data(),
                               .bias_grad = gradients.bias.data(),
                               .moments = moments.view(),
                               .moments_are_of_input = options.moments_are_of_x,
                               .gain = gain.data(),
                               .epsilon = options.epsilon});
  return gradients;
}

}  // namespace lumat::ops
