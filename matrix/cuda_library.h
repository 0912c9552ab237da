// The CUDA back end is a library of its own, so that lumat loads at once and without a driver.
#pragma once

#include "kernels/common/fused/cuda_compiler.h"

namespace lumat {

// Whether this build's "GPUs" are the host stand-in, which device "auto" never picks.
extern const bool kCudaIsStandIn;

// A back end for each GPU, or an Error that says why there is none.
std::span<Backend* const> load_cuda_backends();

// Needs no GPU, and throws if there is no CUDA back end.
const CudaCompiler& cuda_compiler();

}  // namespace lumat
