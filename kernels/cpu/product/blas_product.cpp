#include "kernels/cpu/product/blas_product.h"

#include <cblas.h>
#include <pthread.h>

#include <algorithm>
#include <climits>

#include "kernels/cpu/product/blas.h"
#include "kernels/cpu/product/blas_buffers.h"
#include "kernels/cpu/runtime/backend.h"
#include "kernels/cpu/runtime/threads.h"
#include "kernels/error.h"

namespace lumat::cpu {
namespace {

// A thread's part has at least this many rows or columns, which pays for packing the other factor.
constexpr Index kLeastPart = 64;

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
  const SerialBlas serial;
  const auto narrow = [](Index size) { return static_cast<int>(size); };
  gemm<T>()(CblasRowMajor, product.transpose_a ? CblasTrans : CblasNoTrans,
            product.transpose_b ? CblasTrans : CblasNoTrans, narrow(out.rows), narrow(out.cols),
            narrow(product.transpose_a ? a.rows : a.cols), static_cast<T>(product.alpha), a.data,
            narrow(leading_dimension(a)), b.data, narrow(leading_dimension(b)),
            static_cast<T>(product.beta), out.data, narrow(leading_dimension(out)));
}

// One of `parts` equal runs of rows, or of columns.
template <class T>
Strided<T> part_of(Strided<T> matrix, bool by_columns, Index part, Index parts) {
  const Index length = by_columns ? matrix.cols : matrix.rows;
  const Index first = length * part / parts;
  const Index count = length * (part + 1) / parts - first;
  if (!by_columns) return matrix.some_rows(first, count);
  return {matrix.data + first, matrix.rows, count, matrix.stride};
}

// Into how many runs the result's rows and columns are cut.
struct Tiling {
  Index down;
  Index across;
};

// A tile's thread packs its rows of one factor and its columns of the other, so square is cheapest.
Tiling squarest_tiling(Index rows, Index cols, Index threads) {
  const auto packed = [&](Tiling cut) { return rows / cut.down + cols / cut.across; };
  Tiling best{1, 1};
  for (Index down = 1; down <= std::min(threads, rows); ++down) {
    const Tiling cut{down, std::min(threads / down, cols)};
    const Index gain = cut.down * cut.across - best.down * best.across;
    if (gain > 0 || (gain == 0 && packed(cut) < packed(best))) best = cut;
  }
  return best;
}

// All other kernels give each thread a run of rows. Cutting the largest matrix in the same way
// leaves a layer's weights and their gradient in one core's cache.
template <class T>
Tiling tiling_for(Out<T> out, In<T> a, In<T> b, Product product, Index threads) {
  const bool by_columns =
      b.size() > std::max(a.size(), out.size()) && (product.transpose_b || out.cols > 4 * out.rows);
  const Index length = by_columns ? out.cols : out.rows;
  if (length < kLeastPart * threads) return squarest_tiling(out.rows, out.cols, threads);
  return by_columns ? Tiling{1, threads} : Tiling{threads, 1};
}

}  // namespace

template <class T>
void multiply_with_blas(Out<T> out, In<T> a, In<T> b, Product product) {
  check_blas_sizes(out);
  check_blas_sizes(a);
  check_blas_sizes(b);
  const BlasBuffers buffers(thread_count());
  if (buffers.count() == 1) return call_blas(out, a, b, product);
  const Tiling cut = tiling_for(out, a, b, product, buffers.count());
  for_tasks(cut.down * cut.across, [&](Index tile) {
    const Index i = tile / cut.across;
    const Index j = tile % cut.across;
    call_blas(part_of(part_of(out, false, i, cut.down), true, j, cut.across),
              part_of(a, product.transpose_a, i, cut.down),
              part_of(b, !product.transpose_b, j, cut.across), product);
  });
}

template void multiply_with_blas(Out<float>, In<float>, In<float>, Product);
template void multiply_with_blas(Out<double>, In<double>, In<double>, Product);

void prepare_blas_for_fork() {
  pthread_atfork(BlasBuffers::stop_calls, BlasBuffers::resume_calls, BlasBuffers::resume_calls);
}

}  // namespace lumat::cpu
