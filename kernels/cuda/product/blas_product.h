// Matrix products through cuBLAS.
#pragma once

#include "kernels/parameters.h"

namespace lumat::cuda {

// The factors have the dtype of `out`, or both are bfloat16 and `out` is float. A product of
// bfloat16 may take scratch memory, and several launches.
void multiply_with_blas(View out, View a, View b, Product product);

}  // namespace lumat::cuda
