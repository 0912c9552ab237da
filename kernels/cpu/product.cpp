// Matrix products through CBLAS.
#include <cblas.h>

#include <algorithm>
#include <climits>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/threads.h"
#include "kernels/error.h"

namespace lumat::cpu {
namespace {

// A thread's part has at least this many rows or columns, which pays for packing the other factor.
constexpr Index kLeastPart = 64;
// Multiplications that take as long as one element of cheap work.
constexpr Index kProductsPerElement = 8;

template <class T>
Index leading_dimension(Strided<T> matrix) {
  return matrix.rows == 1 ? matrix.cols : matrix.stride;
}

template <class T>
void check_blas_sizes(Strided<T> matrix) {
  const Index size = std::max(matrix.rows, leading_dimension(matrix));
  if (size > INT_MAX) fail("BLAS takes sizes and row strides up to ", INT_MAX, ", not ", size);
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
void call_blas(Out<T> out, In<T> a, In<T> b, Product product) {
  const auto narrow = [](Index size) { return static_cast<int>(size); };
  gemm<T>()(CblasRowMajor, product.transpose_a ? CblasTrans : CblasNoTrans,
            product.transpose_b ? CblasTrans : CblasNoTrans, narrow(out.rows), narrow(out.cols),
            narrow(product.transpose_a ? a.rows : a.cols), static_cast<T>(product.alpha), a.data,
            narrow(leading_dimension(a)), b.data, narrow(leading_dimension(b)),
            static_cast<T>(product.beta), out.data, narrow(leading_dimension(out)));
}

template <class T>
Strided<T> part_of(Strided<T> matrix, bool by_columns, Index first, Index end) {
  if (!by_columns) return matrix.some_rows(first, end - first);
  return {matrix.data + first, matrix.rows, end - first, matrix.stride};
}

// All other kernels give each thread a run of rows. Cutting the largest matrix in the same way
// leaves a layer's weights and their gradient in one core's cache, which BLAS's own cuts do not.
template <class T>
void multiply(Out<T> out, In<T> a, In<T> b, Product product) {
  check_blas_sizes(out);
  check_blas_sizes(a);
  check_blas_sizes(b);
  const bool by_columns = b.size() > std::max(a.size(), out.size()) &&
                          (product.transpose_b || out.cols > 4 * out.rows);
  const Index length = by_columns ? out.cols : out.rows;
  if (length < kLeastPart * thread_count()) return call_blas(out, a, b, product);
  const Index cost = (by_columns ? a.size() : b.size()) / kProductsPerElement;
  for_runs(length, cost, [&](Index first, Index end) {
    call_blas(part_of(out, by_columns, first, end),
              by_columns ? a : part_of(a, product.transpose_a, first, end),
              by_columns ? part_of(b, !product.transpose_b, first, end) : b, product);
  });
}

}  // namespace

void install_product(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<multiply<T>>(kernels.multiply); });
}

}  // namespace lumat::cpu
