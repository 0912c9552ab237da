// A GPU as a device. All work goes to CUDA's default stream, which keeps it in order with what host
// programs and FFI users do to the same memory.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <atomic>
#include <mutex>

#include "kernels/backend.h"
#include "kernels/cuda/runtime/staging.h"

namespace lumat::cuda {

// A kernel must ask for more shared memory than this.
inline constexpr Index kSharedWithoutOptIn = 48 << 10;

class Gpu final : public Backend {
 public:
  Gpu(int number, const KernelTable& table) : number_(number), table_(table) {}

  const KernelTable& enter(Allocator& pool) override;
  void* allocate(Index bytes) override;
  void deallocate(void* block, Index bytes) noexcept override;
  Index total_memory() override;
  void* allocate_pinned(Index bytes) override;
  void upload(void* to, const void* from_host, Index bytes) override;
  void download(void* to_host, const void* from, Index bytes) override;
  void synchronize() override;
  const char* bfloat16_units() override;
  std::string description() const override;

  int number() const { return number_; }
  const KernelTable& table() const { return table_; }
  // The bytes of shared memory that a block can have.
  int shared_memory_limit() const { return shared_memory_limit_; }

  // Made at the first product, and used by one thread at a time.
  struct Blas {
    std::mutex mutex;
    cublasHandle_t handle = nullptr;
  } blas;

 private:
  void make_current();

  int number_;
  const KernelTable& table_;
  Staging staging_;
  std::atomic<int> shared_memory_limit_ = 0;  // 0 until the GPU has been started
  std::atomic<int> major_version_ = 0;        // of its compute capability; 0 until it is needed
};

// What this thread has entered.
Gpu& current_gpu();
Allocator& scratch_pool();

// Throws unless the status is success. Even a launch can throw OutOfMemory, since CUDA loads a
// kernel at its first use; so only an operation's last launch may write to a matrix of the user's.
void check(cudaError_t status, const char* action);

// Fails if this build has no code that the current GPU can run.
void check_kernels_load();

#include "kernels/families.inc"

}  // namespace lumat::cuda
