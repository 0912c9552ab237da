#include "matrix/cuda_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "kernels/error.h"

namespace lumat {
namespace {

constexpr std::string_view kBuiltWithCuda = LUMAT_CUDA_CHOICE;

std::filesystem::path library_beside_this_module() {
  Dl_info this_module{};
  dladdr(&kCudaIsStandIn, &this_module);
  std::error_code ignored;
  return std::filesystem::absolute(this_module.dli_fname, ignored).replace_filename("cuda.so");
}

// Found while this module loads, since the program may change its directory later.
const std::filesystem::path kLibraryPath = library_beside_this_module();

}  // namespace

const bool kCudaIsStandIn = kBuiltWithCuda == "host";

std::span<Backend* const> load_cuda_backends() {
  if (kBuiltWithCuda == "off") {
    fail("this lumat was built without CUDA; install the CUDA Toolkit, 12 or later, and rebuild");
  }
  void* library = dlopen(kLibraryPath.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* open_gpus = library == nullptr ? nullptr : dlsym(library, kOpenGpusSymbol);
  if (open_gpus == nullptr) fail("the CUDA back end does not load: ", dlerror());
  std::span<Backend* const> gpus;
  reinterpret_cast<OpenGpus*>(open_gpus)(gpus);
  return gpus;
}

}  // namespace lumat
