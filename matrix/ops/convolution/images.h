// What the operations on images share. An image is a row: line after line, pixel after pixel, and a
// pixel's channels together. Sizes are Shapes, of lines and of pixels in a line.
#pragma once

#include "kernels/common/convolution/windows.h"
#include "matrix/ops/companion.h"

namespace lumat::ops {

// The largest kernel, stride, padding or dilation. Below it, a window's span cannot overflow.
inline constexpr Index kMaxWindow = Index{1} << 30;

// How many windows fit along an axis.
enum class Fit : std::uint8_t {
  whole,    // those that lie within the padded input
  partial,  // and one that reaches past its end, unless that starts in the padding
  same,     // one at each position of the input; the padding at the end may be one more
};

struct Window {
  Slide down;
  Slide across;
  Fit fit;
};

struct ImageResult {
  Matrix matrix;
  Shape size;
};

// 0 if the window is larger than the padded input.
Index window_count(Slide slide, Fit fit, Index length);
// Fails if the window is larger than the padded images.
Windows windows_over(Index image_count, Shape size, const Window& window);

// The matrix with a row for each pixel. It is a copy if the matrix has gaps.
Matrix as_pixels(const Matrix& matrix, Index channels);

}  // namespace lumat::ops
