// Matrix products through CBLAS, cut into a part for each of lumat's threads.
#pragma once

#include "kernels/parameters.h"

namespace lumat::cpu {

template <class T>
void multiply_with_blas(Out<T> out, In<T> a, In<T> b, Product product);

void prepare_blas_for_fork();

}  // namespace lumat::cpu
