// Matrix products through CBLAS.
#include <cblas.h>

#include <algorithm>
#include <climits>

#include "kernels/cpu/backend.h"
#include "kernels/error.h"

namespace lumat::cpu {
namespace {

int blas_size(Index size) {
  if (size > INT_MAX) fail("BLAS takes sizes and row strides up to ", INT_MAX, ", not ", size);
  return static_cast<int>(size);
}

template <class T>
int leading_dimension(Strided<T> matrix) {
  return blas_size(matrix.rows == 1 ? matrix.cols : matrix.stride);
}

template <class T>
constexpr auto gemm() {
  if constexpr (std::is_same_v<T, float>) {
    return cblas_sgemm;
  } else {
    return cblas_dgemm;
  }
}

template <class T>
void multiply(Out<T> out, In<T> a, In<T> b, Product product) {
  gemm<T>()(CblasRowMajor, product.transpose_a ? CblasTrans : CblasNoTrans,
            product.transpose_b ? CblasTrans : CblasNoTrans, blas_size(out.rows),
            blas_size(out.cols), blas_size(product.transpose_a ? a.rows : a.cols),
            static_cast<T>(product.alpha), a.data, leading_dimension(a), b.data,
            leading_dimension(b), static_cast<T>(product.beta), out.data, leading_dimension(out));
}

}  // namespace

void install_product(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<multiply<T>>(kernels.multiply); });
}

}  // namespace lumat::cpu
