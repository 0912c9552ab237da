// Convolution of images and of packed sequences.
#pragma once

#include "kernels/common/convolution/convolution.h"
#include "matrix/ops/convolution/images.h"
#include "matrix/ops/product/factors.h"
#include "matrix/ops/sequence/sequences.h"

namespace lumat::ops {

struct ConvolutionOptions {
  Window window;
  Index groups;
  Factors& factors;
};

// An input and a weight whose shapes have been checked. It gives the result or either gradient.
class Convolver {
 public:
  Convolver(const Matrix& images, const Matrix& weight, Shape size, const ConvolutionOptions&);
  // The window moves down the rows. An empty sequence stays empty.
  Convolver(const Matrix& frames, const Matrix& weight, const Lengths&, const ConvolutionOptions&);
  Convolver(const Convolver&) = delete;

  const Images& result_images() const { return convolution_.windows.out; }

  Matrix result(const Matrix* bias) const;
  Matrix input_grad(const Matrix& grad) const;
  Matrix weight_grad(const Matrix& grad) const;

 private:
  Convolver(const Matrix& x, const Matrix& weight, const ConvolutionOptions&);
  void set_windows(const Windows& windows, Index result_rows, Index pixels_in_row);
  Matrix grad_pixels(const Matrix& grad) const;

  const Matrix& x_;
  Matrix weight_;
  Index channels_;
  Factors& factors_;
  Convolution convolution_;
  Shape result_shape_{};
  std::vector<Index> starts_;
  std::vector<Index> result_starts_;
};

}  // namespace lumat::ops
