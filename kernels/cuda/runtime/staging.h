// Pinned memory through which small copies reach a GPU without waiting for it. CUDA promises of a
// copy from ordinary memory neither that it does not wait nor that it has read its source on
// return.
#pragma once

#include <cuda_runtime.h>

#include <mutex>

#include "kernels/view.h"

namespace lumat::cuda {

// Two halves are filled in turn, so the host waits only when it is a whole half ahead of the GPU.
class Staging {
 public:
  static constexpr Index kHalfBytes = Index{2} << 20;

  // Of at most kHalfBytes, to the current GPU, which is the same in every call.
  void upload(void* to, const void* from_host, Index bytes);

 private:
  struct Half {
    void* memory = nullptr;
    cudaEvent_t has_been_read = nullptr;
  };

  void prepare();
  void change_halves();

  std::mutex mutex_;
  Half filling_;
  Half draining_;
  Index used_ = 0;
};

}  // namespace lumat::cuda
