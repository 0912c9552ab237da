// Checks a product's arguments by cuBLAS's rules, then computes it in column-major order.
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <algorithm>

#include "spec/cuda_on_host/device_memory.h"
#include "spec/cuda_on_host/probe.h"

struct cublasContext {  // NOLINT(readability-identifier-naming)
  int device;
};

namespace {

using Size = std::int64_t;

struct Factor {
  const void* data;
  cublasOperation_t operation;
  Size leading;

  // Whether it can hold a matrix that is rows×cols after the operation.
  bool holds(Size rows, Size cols) const {
    return leading >= std::max<Size>(1, operation == CUBLAS_OP_N ? rows : cols);
  }

  template <class T>
  double at(Size i, Size j) const {
    return static_cast<const T*>(
        data)[operation == CUBLAS_OP_N ? i + j * leading : j + i * leading];
  }
};

template <class T, class Stored = T>
void multiply(Size m, Size n, Size k, const void* alpha, Factor a, Factor b, const void* beta,
              void* c, Size ldc) {
  const T keep = *static_cast<const T*>(beta);
  for (Size j = 0; j < n; ++j) {
    for (Size i = 0; i < m; ++i) {
      double sum = 0;
      for (Size p = 0; p < k; ++p) sum += a.at<Stored>(i, p) * b.at<Stored>(p, j);
      T& result = static_cast<T*>(c)[i + j * ldc];
      result =
          static_cast<T>(*static_cast<const T*>(alpha) * sum + (keep == 0 ? 0 : keep * result));
    }
  }
}

// The conditions under which cuBLAS's manual promises the best of tensor cores.
bool is_aligned(Size m, Size n, Size k, Factor a, Factor b, const void* c, Size ldc) {
  const auto address = [](const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); };
  const Size of_factors = (a.operation == CUBLAS_OP_N ? m : k) |
                          (b.operation == CUBLAS_OP_N ? k : n) | a.leading | b.leading;
  return (of_factors * 2 | (m | ldc) * 4 | address(a.data) | address(b.data) | address(c)) % 16 ==
         0;
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  constexpr const char* kTexts[] = {"success",           "not initialized", "allocation failed",
                                    "invalid value",     "not supported",   "execution failed",
                                    "wrong architecture"};
  return kTexts[status];
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (cuda_on_host_probe.allocations.next_fails()) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext{cuda_on_host::current_device()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                               cublasOperation_t op_b, Size m, Size n, Size k, const void* alpha,
                               const void* a, cudaDataType a_type, Size lda, const void* b,
                               cudaDataType b_type, Size ldb, const void* beta, void* c,
                               cudaDataType c_type, Size ldc, cublasComputeType_t compute_type,
                               cublasGemmAlgo_t) {
  const Factor left{a, op_a, lda};
  const Factor right{b, op_b, ldb};
  if (m < 0 || n < 0 || k < 0 || !left.holds(m, k) || !right.holds(k, n) ||
      ldc < std::max<Size>(1, m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const bool is_double = c_type == CUDA_R_64F;
  const bool is_mixed =
      a_type == CUDA_R_16BF && c_type == CUDA_R_32F && compute_type == CUBLAS_COMPUTE_32F;
  if (a_type != b_type || (a_type != c_type && !is_mixed) || c_type == CUDA_R_16BF ||
      is_double != (compute_type == CUBLAS_COMPUTE_64F)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (is_mixed && !cuda_on_host::has_bfloat16()) return CUBLAS_STATUS_ARCH_MISMATCH;
  if (k == 0) cuda_on_host::fault("cuBLAS does not say what k = 0 gives");
  if (handle->device != cuda_on_host::current_device()) {
    cuda_on_host::fault("a cuBLAS handle is used with another device than it was made for");
  }
  if (cuda_on_host_probe.launches.next_fails()) return CUBLAS_STATUS_EXECUTION_FAILED;
  const cuda_on_host::DeviceAccess access;
  access.check_on_device({a, b, c});
  const bool is_fastest = is_mixed && is_aligned(m, n, k, left, right, c, ldc);
  (is_fastest ? cuda_on_host_probe.aligned_tensor_terms : cuda_on_host_probe.other_terms) +=
      static_cast<double>(m * n * k);
  const auto of_floats = is_mixed ? multiply<float, __nv_bfloat16> : multiply<float>;
  (is_double ? multiply<double> : of_floats)(m, n, k, alpha, left, right, beta, c, ldc);
  return CUBLAS_STATUS_SUCCESS;
}
