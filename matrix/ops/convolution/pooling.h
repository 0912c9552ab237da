// The maximum or the mean of each window of an image, channel by channel.
#pragma once

#include "kernels/common/convolution/pooling.h"
#include "matrix/ops/convolution/images.h"

namespace lumat::ops {

struct PoolingOptions {
  Shape size;
  Window window;
  PoolKind kind;
};

ImageResult pool(const Matrix& images, const PoolingOptions& options);
Matrix pool_grad(const Matrix& grad, const Matrix& images, const Matrix& result,
                 const PoolingOptions& options);

}  // namespace lumat::ops
