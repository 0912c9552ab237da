#include "kernels/cuda/blas_product.h"

#include "kernels/cuda/backend.h"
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

}  // namespace

// To cuBLAS, which is column-major, each matrix appears transposed, and outᵀ = bᵀ·aᵀ.
template <class T>
void multiply_with_blas(Out<T> out, In<T> a, In<T> b, Product product) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr cudaDataType kType = kIsFloat ? CUDA_R_32F : CUDA_R_64F;
  const cublasComputeType_t for_float =
      product.allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  const T alpha = static_cast<T>(product.alpha);
  const T beta = static_cast<T>(product.beta);

  Gpu::Blas& blas = current_gpu().blas;
  const std::lock_guard lock(blas.mutex);
  if (blas.handle == nullptr) {
    cublasHandle_t handle = nullptr;
    check_blas(cublasCreate(&handle));
    blas.handle = handle;
  }
  check_blas(cublasGemmEx_64(blas.handle, operation(product.transpose_b),
                             operation(product.transpose_a), out.cols, out.rows,
                             product.transpose_a ? a.rows : a.cols, &alpha, b.data, kType, b.stride,
                             a.data, kType, a.stride, &beta, out.data, kType, out.stride,
                             kIsFloat ? for_float : CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT));
}

template void multiply_with_blas(Out<float>, In<float>, In<float>, Product);
template void multiply_with_blas(Out<double>, In<double>, In<double>, Product);

}  // namespace lumat::cuda
