// A file is a module, which the driver loads, and perhaps compiles, as a whole. This one is as
// small as can be, so that finding out whether a GPU works is quick.
#include "kernels/cuda/runtime/backend.h"

namespace lumat::cuda {
namespace {

__global__ void do_nothing() {}

}  // namespace

void check_kernels_load() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, do_nothing), "loading lumat's kernels");
}

}  // namespace lumat::cuda
