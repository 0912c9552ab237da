#include "kernels/cuda/fused/compiled_kernel.h"

#include <cuda.h>

#include "kernels/cuda/runtime/cache.h"
#include "kernels/error.h"

namespace lumat::cuda {
namespace {

// The runtime loads code only from CUDA 12.8 on, so this goes to the driver, in the runtime's
// context. The runtime finds the calls, so that this library loads where there is no driver.
template <class Call>
Call* driver_call(const char* name) {
  void* address = nullptr;
  cudaDriverEntryPointQueryResult found{};
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, &found), name);
#else
  check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault, &found), name);
#endif
  if (address == nullptr) fail("the NVIDIA driver has no ", name);
  return reinterpret_cast<Call*>(address);
}

struct Driver {
#define LUMAT_DRIVER_CALL(member, name) decltype(&name) member = driver_call<decltype(name)>(#name)
  LUMAT_DRIVER_CALL(error_text, cuGetErrorString);
  LUMAT_DRIVER_CALL(load_module, cuModuleLoadData);
  LUMAT_DRIVER_CALL(find_function, cuModuleGetFunction);
  LUMAT_DRIVER_CALL(get_attribute, cuFuncGetAttribute);
  LUMAT_DRIVER_CALL(set_attribute, cuFuncSetAttribute);
  LUMAT_DRIVER_CALL(launch, cuLaunchKernel);
#undef LUMAT_DRIVER_CALL
};

const Driver& driver() {
  static const Driver calls;
  return calls;
}

void check_driver(CUresult status, const char* action) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().error_text(status, &text);
  const std::string message =
      join("CUDA failed while ", action, ": ", text != nullptr ? text : "unknown error");
  if (status == CUDA_ERROR_OUT_OF_MEMORY) throw OutOfMemory(message);
  fail(message);
}

int attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  check_driver(driver().get_attribute(&value, attribute, function), "reading a kernel's limits");
  return value;
}

}  // namespace

int architecture_of(const Gpu& gpu) {
  const auto read = [&](cudaDeviceAttr attribute) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, attribute, gpu.number()), "reading the GPU's version");
    return value;
  };
  return 10 * read(cudaDevAttrComputeCapabilityMajor) + read(cudaDevAttrComputeCapabilityMinor);
}

CompiledKernel CompiledKernel::cached(std::string key,
                                      const std::function<Compilation()>& describe) {
  static auto& kernels = *new Cache<CompiledKernel>;
  return kernels.find_or_make(key += join(" ", current_gpu().number()), [&] {
    const Binary& binary = compile(describe(), architecture_of(current_gpu()));
    CUmodule loaded = nullptr;
    check_driver(driver().load_module(&loaded, binary.image.c_str()), "loading a kernel");
    CompiledKernel kernel;
    check_driver(driver().find_function(&kernel.function_, loaded, binary.symbols[0].c_str()),
                 "loading a kernel");
    // The opt-in is made here, once, so that threads cannot undo each other's.
    const int fixed_bytes = attribute_of(kernel.function_, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    kernel.most_shared_bytes_ = current_gpu().shared_memory_limit() - fixed_bytes;
    check_driver(
        driver().set_attribute(kernel.function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               kernel.most_shared_bytes_),
        "asking for shared memory");
    kernel.most_threads_ = attribute_of(kernel.function_, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    return kernel;
  });
}

void CompiledKernel::launch(dim3 grid, dim3 block, Index shared_bytes, void** arguments) const {
  const Index threads = Index{block.x} * block.y * block.z;
  if (threads > most_threads_) {
    fail("a block of this kernel has at most ", most_threads_, " threads, got ", threads);
  }
  if (shared_bytes > most_shared_bytes_) {
    fail("shared is at most ", most_shared_bytes_, " bytes on this GPU, got ", shared_bytes);
  }
  check_driver(driver().launch(function_, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                               static_cast<unsigned>(shared_bytes), nullptr, arguments, nullptr),
               "launching a kernel");
}

}  // namespace lumat::cuda
