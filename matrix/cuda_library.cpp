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

void* cuda_symbol(const char* name) {
  if (kBuiltWithCuda == "off") {
    fail("this lumat was built without CUDA; install the CUDA Toolkit, 12 or later, and rebuild");
  }
  if (std::error_code ignored; !std::filesystem::exists(kLibraryPath, ignored)) {
    fail("the CUDA back end is not installed; it is the package lumat-cuda");
  }
  void* library = dlopen(kLibraryPath.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr) fail("the CUDA back end does not load: ", dlerror());
  return symbol;
}

}  // namespace

const bool kCudaIsStandIn = kBuiltWithCuda == "host";

std::span<Backend* const> load_cuda_backends() {
  std::span<Backend* const> gpus;
  reinterpret_cast<OpenGpus*>(cuda_symbol(kOpenGpusSymbol))(gpus);
  return gpus;
}

const CudaCompiler& cuda_compiler() {
  static const CudaCompiler* const compiler =
      reinterpret_cast<OpenCompiler*>(cuda_symbol(kOpenCompilerSymbol))();
  return *compiler;
}

}  // namespace lumat
