// Stands in for the part of the CUDA runtime and language that lumat uses.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numbers>
#include <span>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's own names
#define CUDART_VERSION 13000
#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Only `extern __shared__` is supported; the array is defined beside the scheduler.
#define __shared__

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// What kernels that are compiled at run time link against.
#define LUMAT_FOR_KERNELS __attribute__((visibility("default")))

LUMAT_FOR_KERNELS extern dim3 threadIdx, blockIdx, blockDim, gridDim;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorLaunchOutOfResources,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr {
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};
enum cudaDriverEntryPointQueryResult {};
inline constexpr int cudaEnableDefault = 0;
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
using cudaEvent_t = struct CUevent_st*;
inline constexpr unsigned cudaEventDisableTiming = 2;
struct cudaFuncAttributes {};
struct cudaDeviceProp {
  char name[256];
  std::size_t totalGlobalMem;
  int major, minor;
};
struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  std::size_t dynamicSmemBytes;
};

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned version,
                                             int flags, cudaDriverEntryPointQueryResult* found);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaMalloc(void** block, std::size_t bytes);
cudaError_t cudaMallocHost(void** block, std::size_t bytes);
cudaError_t cudaFree(void* block);
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);

namespace cuda_on_host {

enum class Shuffle { index, up, butterfly };

cudaError_t load(const void* kernel);
cudaError_t allow_shared_memory(const void* kernel, int bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel,
                   std::span<const std::uintptr_t> parameter_words,
                   const std::function<void()>& thread_body);
LUMAT_FOR_KERNELS void barrier(int line);
LUMAT_FOR_KERNELS std::uint64_t exchange(Shuffle kind, unsigned mask, std::uint64_t bits,
                                         int operand, int width);

template <class T>
T shuffle(Shuffle kind, unsigned mask, T value, int operand, int width) {
  static_assert(std::is_arithmetic_v<T>);
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  bits = exchange(kind, mask, bits, operand, width);
  std::memcpy(&value, &bits, sizeof(T));
  return value;
}

// Appends the words of a kernel parameter that could be pointers.
template <class T>
void append_words(std::vector<std::uintptr_t>& words, T parameter) {
  static_assert(std::is_trivially_copyable_v<T>);
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(&parameter);
#endif
  if constexpr (alignof(T) >= sizeof(std::uintptr_t)) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(&parameter, 1));
    const std::size_t before = words.size();
    words.resize(before + bytes.size() / sizeof(std::uintptr_t));
    std::memcpy(&words[before], bytes.data(), bytes.size());
  }
}

}  // namespace cuda_on_host

template <class... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, void (*kernel)(Parameters...)) {
  return cuda_on_host::load(reinterpret_cast<const void*>(kernel));
}

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute, int bytes) {
  return cuda_on_host::allow_shared_memory(reinterpret_cast<const void*>(kernel), bytes);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const cudaError_t status = cuda_on_host::load(reinterpret_cast<const void*>(kernel));
  if (status != cudaSuccess) return status;
  std::vector<std::uintptr_t> words;
  (cuda_on_host::append_words<Parameters>(words, arguments), ...);
  return cuda_on_host::launch(*config, reinterpret_cast<const void*>(kernel), words,
                              [&] { kernel(arguments...); });
}

inline int __float_as_int(float x) { return std::bit_cast<int>(x); }
inline float __int_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }

inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
  return sum;
}

// The C library has a function of this name.
#define __expf expf

inline void __stwb(uint4* to, uint4 words) { *to = words; }

inline void __syncthreads(int line = __builtin_LINE()) { cuda_on_host::barrier(line); }

inline void __syncwarp() {
  cuda_on_host::exchange(cuda_on_host::Shuffle::butterfly, ~0U, 0, 0, 32);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return cuda_on_host::shuffle(cuda_on_host::Shuffle::index, mask, value, lane, width);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int width = 32) {
  return cuda_on_host::shuffle(cuda_on_host::Shuffle::up, mask, value, distance, width);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = 32) {
  return cuda_on_host::shuffle(cuda_on_host::Shuffle::butterfly, mask, value, lane_mask, width);
}

inline void sincospi(double x, double* sine, double* cosine) {
  sincos(std::numbers::pi * x, sine, cosine);
}

inline void sincospif(float x, float* sine, float* cosine) {
  sincosf(std::numbers::pi_v<float> * x, sine, cosine);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
