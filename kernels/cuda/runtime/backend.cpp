#include "kernels/cuda/runtime/backend.h"

#include <vector>

#include "kernels/error.h"

namespace lumat::cuda {
namespace {

thread_local Gpu* entered_gpu = nullptr;
thread_local Allocator* entered_pool = nullptr;

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "looking for the driver");
  return version;
}

std::string version_text(int version) { return join(version / 1000, ".", version % 1000 / 10); }

int count_gpus() {
  if (driver_version() == 0) fail("no NVIDIA driver is installed");
  int count = 0;
  check(cudaGetDeviceCount(&count), "looking for GPUs");
  return count;
}

std::span<Backend* const> open_gpus() {
  const int count = count_gpus();
  auto* table = new KernelTable;
  install_all(*table);
  auto* gpus = new std::vector<Backend*>(count);
  for (int number = 0; number < count; ++number) (*gpus)[number] = new Gpu(number, *table);
  return *gpus;
}

}  // namespace

Gpu& current_gpu() { return *entered_gpu; }
Allocator& scratch_pool() { return *entered_pool; }

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or CUB would report it again later
  const std::string message = join("CUDA failed while ", action, ": ", cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  fail(message);
}

// Every time, since the host program may have chosen another GPU in between.
void Gpu::make_current() { check(cudaSetDevice(number_), "selecting the GPU"); }

const KernelTable& Gpu::enter(Allocator& pool) {
  make_current();
  if (shared_memory_limit_ == 0) {
    check_kernels_load();
    int limit = 0;
    check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, number_),
          "reading the GPU's limits");
    shared_memory_limit_ = limit;
  }
  entered_gpu = this;
  entered_pool = &pool;
  return table_;
}

void* Gpu::allocate(Index bytes) {
  make_current();
  void* block = nullptr;
  const cudaError_t status = cudaMalloc(&block, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating memory");
  return block;
}

// A queued kernel may still use the block, so this waits first. A failure here is a fault of an
// earlier kernel, which the next call reports.
void Gpu::deallocate(void* block, Index) noexcept {
  cudaSetDevice(number_);
  cudaDeviceSynchronize();
  cudaFree(block);
}

Index Gpu::total_memory() {
  make_current();
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "reading the size of the GPU's memory");
  return static_cast<Index>(total);
}

void* Gpu::allocate_pinned(Index bytes) {
  make_current();
  void* block = nullptr;
  check(cudaMallocHost(&block, bytes), "allocating pinned memory");
  return block;
}

// The caller may change the source as soon as this returns.
void Gpu::upload(void* to, const void* from_host, Index bytes) {
  make_current();
  if (bytes <= Staging::kHalfBytes) return staging_.upload(to, from_host, bytes);
  check(cudaMemcpy(to, from_host, bytes, cudaMemcpyHostToDevice), "copying to the GPU");
}

void Gpu::download(void* to_host, const void* from, Index bytes) {
  make_current();
  check(cudaMemcpy(to_host, from, bytes, cudaMemcpyDeviceToHost), "copying from the GPU");
}

// Selecting a GPU that was never used would cost it a context of hundreds of megabytes.
void Gpu::synchronize() {
  if (shared_memory_limit_ == 0) return;
  make_current();
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

const char* Gpu::bfloat16_units() {
  if (major_version_ == 0) {
    int major = 0;
    check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, number_),
          "reading the GPU's compute capability");
    major_version_ = major;
  }
  return major_version_ >= 8 ? "tensor cores" : nullptr;
}

std::string Gpu::description() const {
  cudaDeviceProp gpu{};
  check(cudaGetDeviceProperties(&gpu, number_), "reading the GPU's properties");
  return join(gpu.name, ", sm_", gpu.major, gpu.minor, ", ", gpu.totalGlobalMem >> 20,
              " MB, driver for CUDA ", version_text(driver_version()), ", built with CUDA ",
              version_text(CUDART_VERSION));
}

}  // namespace lumat::cuda

extern "C" __attribute__((visibility("default"))) void lumat_open_gpus(
    std::span<lumat::Backend* const>& gpus) {
  gpus = lumat::cuda::open_gpus();
}
