// A kernel that was compiled at run time, loaded on the current GPU.
#pragma once

#include <functional>

#include "kernels/cuda/fused/nvrtc.h"
#include "kernels/cuda/runtime/backend.h"

struct CUfunc_st;  // NOLINT(readability-identifier-naming): the driver's

namespace lumat::cuda {

int architecture_of(const Gpu& gpu);

class CompiledKernel {
 public:
  // The first kernel that describe() names. That is called only if the key is new to this GPU.
  static CompiledKernel cached(std::string key, const std::function<Compilation()>& describe);

  // `arguments` has the address of each.
  void launch(dim3 grid, dim3 block, Index shared_bytes, void** arguments) const;

 private:
  CUfunc_st* function_ = nullptr;
  int most_threads_ = 0;
  int most_shared_bytes_ = 0;
};

}  // namespace lumat::cuda
