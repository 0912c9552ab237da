// The driver's calls. An image is the address of the entries of a library that nvrtc.cpp loaded.
#include <compiled_on_host.h>
#include <cuda.h>
#include <dlfcn.h>

#include <map>
#include <string_view>

#include "spec/cuda_on_host/device_memory.h"
#include "spec/cuda_on_host/probe.h"
#include "spec/cuda_on_host/scheduler.h"

using cuda_on_host::Entry;

// As on a GPU, a module and its functions belong to one device.
struct CUfunc_st {  // NOLINT(readability-identifier-naming)
  const Entry* entry;
  int device;
};

struct CUmod_st : CUfunc_st {};  // NOLINT(readability-identifier-naming)

CUresult cuGetErrorString(CUresult status, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(status));
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* loaded, const void* image) {
  if (cuda_on_host_probe.allocations.next_fails()) return CUDA_ERROR_OUT_OF_MEMORY;
  *loaded = new CUmod_st{{nullptr, cuda_on_host::current_device()}};
  std::memcpy(&(*loaded)->entry, image, sizeof(void*));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule loaded, const char* symbol) {
  for (const Entry* entry = loaded->entry; entry->kernel != nullptr; ++entry) {
    Dl_info found{};
    dladdr(entry->kernel, &found);
    if (found.dli_sname == nullptr || std::string_view(found.dli_sname) != symbol) continue;
    *function = new CUfunc_st{entry, loaded->device};
    return CUDA_SUCCESS;
  }
  return cudaErrorInvalidValue;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  const bool asks_for_threads = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  *value = asks_for_threads ? cuda_on_host::kMaxThreadsPerBlock : 0;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int value) {
  return cuda_on_host::allow_shared_memory(function, value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        void*, void** arguments, void**) {
  if (function->device != cuda_on_host::current_device()) return cudaErrorInvalidDevice;
  const Entry& entry = *function->entry;
  std::vector<std::size_t> sizes(entry.parameter_count);
  entry.survey(arguments, sizes.data());
  std::vector<std::uintptr_t> words;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    const auto* first = static_cast<const std::uintptr_t*>(arguments[k]);
    const std::size_t count = sizes[k] / sizeof(std::uintptr_t);
    words.insert(words.end(), first, first + count);
  }
  return cuda_on_host::launch({{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes},
                              function, words, [&] { entry.run(arguments); });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned, int,
                                             cudaDriverEntryPointQueryResult*) {
#define LUMAT_NAMED(call) \
  { #call, reinterpret_cast < void*>(call) }
  const std::map<std::string_view, void*> calls{
      LUMAT_NAMED(cuGetErrorString),    LUMAT_NAMED(cuModuleLoadData),
      LUMAT_NAMED(cuModuleGetFunction), LUMAT_NAMED(cuFuncGetAttribute),
      LUMAT_NAMED(cuFuncSetAttribute),  LUMAT_NAMED(cuLaunchKernel)};
#undef LUMAT_NAMED
  *address = calls.at(name);
  return cudaSuccess;
}
