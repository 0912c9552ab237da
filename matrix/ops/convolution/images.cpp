#include "matrix/ops/convolution/images.h"

namespace lumat::ops {

Index window_count(Slide slide, Fit fit, Index length) {
  if (fit == Fit::same) return length;
  const Index room = length + 2 * slide.padding - slide.span();
  if (room < 0) return 0;
  const Index whole = room / slide.stride + 1;
  const bool has_partial =
      fit == Fit::partial && room % slide.stride != 0 && slide.position(whole) < length;
  return has_partial ? whole + 1 : whole;
}

Windows windows_over(Index image_count, Shape size, const Window& window) {
  const auto& [down, across, fit] = window;
  const Shape counts{window_count(down, fit, size.rows), window_count(across, fit, size.cols)};
  if (counts.rows == 0 || counts.cols == 0) {
    fail("the kernel spans ", Shape{down.span(), across.span()}, " pixels, but images of ", size,
         " are only ", Shape{size.rows + 2 * down.padding, size.cols + 2 * across.padding},
         " with their padding");
  }
  size_product(image_count, std::max(size.rows, counts.rows));  // the lines must be countable
  return {Images::of_size(image_count, size.rows, size.cols),
          Images::of_size(image_count, counts.rows, counts.cols), down, across};
}

Matrix as_pixels(const Matrix& matrix, Index channels) {
  return without_gaps(matrix).reshaped({matrix.size() / channels, channels});
}

}  // namespace lumat::ops
