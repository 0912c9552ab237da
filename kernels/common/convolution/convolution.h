// What the kernels of convolution take. With the pixels as in windows.h, the matrices are:
//   the input and its gradient    input pixels × input channels
//   the result and its gradient   output pixels × output channels
//   the weight and its gradient   output channels × (a group's input channels · kernel height ·
//   width)
// All are gap-free, and the lists of starts are in the host's memory.
#pragma once

#include "kernels/common/convolution/windows.h"
#include "kernels/parameters.h"

namespace lumat {

struct Convolution {
  Windows windows;
  Index groups;
  const void* bias;  // a row, or null; the gradients ignore it
  Precision precision;

  // Whether each channel is filtered on its own.
  bool is_depthwise(Index inputs, Index outputs) const {
    return inputs == groups && outputs == groups;
  }
  // Whether a GPU does without products. A few channels with many filters each are left to them.
  bool suits_depthwise(Index inputs, Index outputs) const {
    return inputs == groups && outputs / groups <= groups;
  }
};

}  // namespace lumat
