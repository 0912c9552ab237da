#include "kernels/cuda/product/blas_product.h"

#include "kernels/cuda/runtime/backend.h"
#include "kernels/error.h"

namespace lumat::cuda {
namespace {

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  cudaGetLastError();
  // cuBLAS also says that it is not initialized when it had no memory to start with.
  if (status == CUBLAS_STATUS_ALLOC_FAILED || status == CUBLAS_STATUS_NOT_INITIALIZED) {
    throw OutOfMemory(join("cuBLAS is probably out of memory: ", cublasGetStatusString(status)));
  }
  fail("cuBLAS failed: ", cublasGetStatusString(status));
}

cublasOperation_t operation(bool transpose) { return transpose ? CUBLAS_OP_T : CUBLAS_OP_N; }

cudaDataType blas_type(DType dtype) {
  if (dtype == DType::bfloat16) return CUDA_R_16BF;
  return dtype == DType::float32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasComputeType_t compute_type(DType of_factors, Precision precision) {
  if (of_factors == DType::float64) return CUBLAS_COMPUTE_64F;
  const bool rounds = of_factors == DType::float32 && precision == Precision::tf32;
  return rounds ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// out = alpha·a·b + beta·out, and the parts that it can be cut into.
struct Gemm {
  View out;
  View a;
  View b;
  Product product;

  Index depth() const { return product.transpose_a ? a.rows : a.cols; }

  Gemm some_rows(Index first, Index count) const {
    return {out.block(first, 0, count, out.cols), cut(a, !product.transpose_a, first, count), b,
            product};
  }
  Gemm some_cols(Index first, Index count) const {
    return {out.block(0, first, out.rows, count), a, cut(b, product.transpose_b, first, count),
            product};
  }
  Gemm some_terms(Index first, Index count) const {
    Gemm part{out, cut(a, product.transpose_a, first, count),
              cut(b, !product.transpose_b, first, count), product};
    if (first > 0) part.product.beta = 1;
    return part;
  }

  // To cuBLAS, which is column-major, each matrix appears transposed, and outᵀ = bᵀ·aᵀ.
  void launch() const {
    const double as_doubles[] = {product.alpha, product.beta};
    const float as_floats[] = {static_cast<float>(product.alpha), static_cast<float>(product.beta)};
    const auto scale = [&](int k) -> const void* {
      return out.dtype == DType::float64 ? static_cast<const void*>(as_doubles + k) : as_floats + k;
    };
    Gpu::Blas& blas = current_gpu().blas;
    const std::lock_guard lock(blas.mutex);
    if (blas.handle == nullptr) {
      cublasHandle_t handle = nullptr;
      check_blas(cublasCreate(&handle));
      blas.handle = handle;
    }
    check_blas(cublasGemmEx_64(
        blas.handle, operation(product.transpose_b), operation(product.transpose_a), out.cols,
        out.rows, depth(), scale(0), b.data, blas_type(b.dtype), b.stride, a.data,
        blas_type(a.dtype), a.stride, scale(1), out.data, blas_type(out.dtype), out.stride,
        compute_type(a.dtype, product.precision), CUBLAS_GEMM_DEFAULT));
  }

 private:
  static View cut(View matrix, bool by_rows, Index first, Index count) {
    return by_rows ? matrix.block(first, 0, count, matrix.cols)
                   : matrix.block(0, first, matrix.rows, count);
  }
};

// cuBLAS has its fastest kernels for tensor cores only if every row of the three matrices starts at
// a multiple of 16 bytes, and is a multiple of 16 bytes long. Below this size that is not worth a
// further launch.
constexpr Index kLeastToAlign = 128;

// Calls work(first, count) for a body of whole multiples, and then for what is left over.
template <class Work>
void for_body_and_rest(Index size, bool must_align, Work work) {
  const Index rest = must_align && size >= kLeastToAlign ? size % kAlignedBFloat16s : 0;
  work(0, size - rest);
  if (rest > 0) work(size - rest, rest);
}

void multiply_in_aligned_lengths(const Gemm& whole) {
  const Product& product = whole.product;
  const bool has_terms_along_rows = !product.transpose_a || product.transpose_b;
  for_body_and_rest(whole.out.cols, true, [&](Index col, Index cols) {
    for_body_and_rest(whole.out.rows, product.transpose_a, [&](Index row, Index rows) {
      for_body_and_rest(whole.depth(), has_terms_along_rows, [&](Index term, Index terms) {
        whole.some_cols(col, cols).some_rows(row, rows).some_terms(term, terms).launch();
      });
    });
  });
}

// For a result whose rows are not aligned, such as the logits of 50,257 tokens.
void multiply_through_scratch(const Gemm& whole) {
  constexpr Index kMostElements = Index{1} << 25;
  const Index stride = round_up(whole.out.cols, kAlignedBFloat16s);
  const Index height =
      std::min(whole.out.rows, round_up(ceil_div(kMostElements, stride), kAlignedBFloat16s));
  const Buffer<float> scratch(scratch_pool(), height * stride);
  const auto& copy =
      current_gpu().table()[DType::float32].convert[static_cast<int>(DType::float32)];
  for (Index first = 0; first < whole.out.rows; first += height) {
    Gemm part = whole.some_rows(first, std::min(height, whole.out.rows - first));
    const View result = part.out;
    part.out = {scratch.data(), result.rows, result.cols, stride, DType::float32};
    if (whole.product.beta != 0) copy(part.out, result);
    multiply_in_aligned_lengths(part);
    copy(result, part.out);
  }
}

}  // namespace

void multiply_with_blas(View out, View a, View b, Product product) {
  const Gemm whole{out, a, b, product};
  if (a.dtype != DType::bfloat16) return whole.launch();
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(out.data) | out.stride * sizeof(float)) % 16 == 0;
  is_aligned || out.cols < kLeastToAlign ? multiply_in_aligned_lengths(whole)
                                         : multiply_through_scratch(whole);
}

}  // namespace lumat::cuda
