// What the kernels of pooling take. Their matrices are as in windows.h, and all images are of one
// size.
#pragma once

#include "kernels/common/convolution/windows.h"

namespace lumat {

enum class PoolKind : std::uint8_t {
  max,                  // NaN is the largest, and the first of equal values gets the gradient
  mean_with_padding,    // the padding counts as zeros
  mean_without_padding  // it does not count
};

struct Pooling {
  Windows windows;
  PoolKind kind;
  View result;  // of the forward pass, for the gradient of `max`

  // What the sum of a window is divided by. One that reaches past the padding ends there.
  LUMAT_ANY_DEVICE Index divisor(Index y, Index x) const {
    return counted(windows.down, y, windows.in.height()) *
           counted(windows.across, x, windows.in.width);
  }

 private:
  LUMAT_ANY_DEVICE Index counted(Slide slide, Index window, Index length) const {
    return kind == PoolKind::mean_with_padding
               ? slide.taps_within(window, length + slide.padding).end
               : slide.taps_within(window, length).size();
  }
};

}  // namespace lumat
