// Matrix products through cuBLAS.
#pragma once

#include "kernels/parameters.h"

namespace lumat::cuda {

template <class T>
void multiply_with_blas(Out<T> out, In<T> a, In<T> b, Product product);

}  // namespace lumat::cuda
