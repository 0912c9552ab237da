#include "kernels/cuda/runtime/staging.h"

#include <cstring>
#include <utility>

#include "kernels/cuda/runtime/backend.h"

namespace lumat::cuda {
namespace {

constexpr const char* kAction = "copying to the GPU";
constexpr Index kAlignment = 64;

}  // namespace

// Whatever a failed attempt got is kept for the next.
void Staging::prepare() {
  for (Half* half : {&filling_, &draining_}) {
    Half made;
    if (half->memory == nullptr) {
      check(cudaMallocHost(&made.memory, kHalfBytes), kAction);
      half->memory = made.memory;
    }
    if (half->has_been_read == nullptr) {
      check(cudaEventCreateWithFlags(&made.has_been_read, cudaEventDisableTiming), kAction);
      half->has_been_read = made.has_been_read;
    }
  }
}

// Waiting for an event that was never recorded returns at once.
void Staging::change_halves() {
  check(cudaEventRecord(filling_.has_been_read), kAction);
  check(cudaEventSynchronize(draining_.has_been_read), kAction);
  std::swap(filling_, draining_);
  used_ = 0;
}

void Staging::upload(void* to, const void* from_host, Index bytes) {
  const std::lock_guard lock(mutex_);
  prepare();
  if (used_ + bytes > kHalfBytes) change_halves();
  void* staged = std::memcpy(static_cast<char*>(filling_.memory) + used_, from_host, bytes);
  used_ += round_up(bytes, kAlignment);
  check(cudaMemcpyAsync(to, staged, bytes, cudaMemcpyHostToDevice), kAction);
}

}  // namespace lumat::cuda
