#include "matrix/ops/convolution/convolution.h"

namespace lumat::ops {
namespace {

Index input_channels(const Matrix& weight, const ConvolutionOptions& options) {
  const Index taps = options.window.down.kernel * options.window.across.kernel;
  if (weight.empty() || weight.cols() % taps != 0) {
    fail("the weight is ", weight.shape(), ", but needs a row for each output channel, with the ",
         taps, " values of a kernel for each input channel of its group");
  }
  if (weight.rows() % options.groups != 0) {
    fail("the weight's ", weight.rows(), " output channels do not divide into ", options.groups,
         " groups");
  }
  return weight.cols() / taps * options.groups;
}

}  // namespace

Convolver::Convolver(const Matrix& x, const Matrix& weight, const ConvolutionOptions& options)
    : x_(x),
      weight_(without_gaps(weight)),
      channels_(input_channels(weight, options)),
      factors_(options.factors),
      convolution_{.groups = options.groups} {
  check_real(x.dtype());
  check_same_placement(x, weight);
  if (!convolution_.suits_depthwise(channels_, weight.rows()))
    convolution_.precision = factors_.precision(x);
}

Convolver::Convolver(const Matrix& images, const Matrix& weight, Shape size,
                     const ConvolutionOptions& options)
    : Convolver(images, weight, options) {
  const Index cols = size_product(size_product(size.rows, size.cols), channels_);
  if (images.cols() != cols) {
    fail("x is ", images.shape(), ", but an image of ", size, " with ", channels_,
         channels_ == 1 ? " channel" : " channels", " is a row of ", cols);
  }
  const Windows windows = windows_over(images.rows(), size, options.window);
  set_windows(windows, images.rows(), size_product(windows.out.height(), windows.out.width));
}

Convolver::Convolver(const Matrix& frames, const Matrix& weight, const Lengths& lengths,
                     const ConvolutionOptions& options)
    : Convolver(frames, weight, options) {
  if (frames.cols() != channels_) {
    fail("x is ", frames.shape(), ", but the ", weight.shape(), " weight takes ", channels_,
         " channels");
  }
  const Slide& slide = options.window.down;
  starts_ = sequence_starts(lengths, frames.rows());
  result_starts_ = {0};
  const Index count = std::ssize(starts_) - 1;
  Sequences in{starts_.data(), count, 0, frames.rows()};
  for (Index k = 0; k < count; ++k) {
    const Index length = in.length(k);
    in.longest = std::max(in.longest, length);
    const Index windows = length > 0 ? window_count(slide, options.window.fit, length) : 0;
    if (length > 0 && windows == 0) {
      fail("the kernel spans ", slide.span(), " rows, but sequence ", k + 1, " has ", length,
           ", and only ", length + 2 * slide.padding, " with its padding");
    }
    result_starts_.push_back(size_product(result_starts_.back() + windows, 1));
  }
  Sequences out{result_starts_.data(), count, window_count(slide, options.window.fit, in.longest),
                result_starts_.back()};
  if (count > 0 && in.rows / count == in.longest) in.starts = out.starts = nullptr;
  set_windows({{in, 1}, {out, 1}, slide, {}}, out.rows, 1);
}

void Convolver::set_windows(const Windows& windows, Index result_rows, Index pixels_in_row) {
  convolution_.windows = windows;
  result_shape_ = {result_rows, size_product(pixels_in_row, weight_.rows())};
  // Kernels count the elements of the padded input, and of the padded gradient.
  const Index padding = size_product(windows.in.lines.count, 2 * windows.down.padding);
  const Index padded_width = windows.in.width + 2 * windows.across.padding;
  size_product(size_product(windows.in.lines.rows + padding, padded_width),
               std::max(channels_, weight_.rows()));
}

Matrix Convolver::result(const Matrix* bias) const {
  Convolution convolution = convolution_;
  if (bias != nullptr) {
    check_companion("bias", *bias, x_, {1, weight_.rows()});
    convolution.bias = bias->data();
  }
  return produce(nullptr, result_shape_, x_.placement(), {}, [&](const Matrix& out) {
    const Matrix in = as_pixels(x_, channels_);
    in.kernels().convolve(as_pixels(out, weight_.rows()).view(), in.view(), weight_.view(),
                          convolution);
  });
}

Matrix Convolver::grad_pixels(const Matrix& grad) const {
  check_companion("grad", grad, x_, result_shape_);
  if (grad.empty()) fail("an empty result has no gradient");
  return factors_.prepare(as_pixels(grad, weight_.rows()), convolution_.precision);
}

Matrix Convolver::input_grad(const Matrix& grad) const {
  const Matrix pixels = grad_pixels(grad);
  Matrix out(x_.shape(), x_.placement());
  out.kernels().convolve_input_grad(as_pixels(out, channels_).view(), pixels.view(), weight_.view(),
                                    convolution_);
  return out;
}

Matrix Convolver::weight_grad(const Matrix& grad) const {
  const Matrix pixels = grad_pixels(grad);
  const Matrix in = as_pixels(x_, channels_);
  Matrix out(weight_.shape(), x_.placement());
  out.kernels().convolve_weight_grad(out.view(), pixels.view(), in.view(), convolution_);
  return out;
}

}  // namespace lumat::ops
