#include "matrix/io/numpy/libzip.h"

#include <dlfcn.h>

#include "kernels/error.h"

namespace lumat::io {
namespace {

void* found(void* address) {
  if (address == nullptr) {
    fail(".npz files need libzip; install the package libzip-dev (", dlerror(), ")");
  }
  return address;
}

Libzip load() {
  // The same interface has the number 4 in Debian 12 and Ubuntu 24.04, and 5 elsewhere.
  void* library = dlopen("libzip.so.5", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = found(dlopen("libzip.so.4", RTLD_NOW | RTLD_LOCAL));
#define LUMAT_LOOK_UP(name) reinterpret_cast<decltype(&::name)>(found(dlsym(library, #name))),
  return {LUMAT_LIBZIP_FUNCTIONS(LUMAT_LOOK_UP)};
#undef LUMAT_LOOK_UP
}

}  // namespace

const Libzip& libzip() {
  static const Libzip kFunctions = load();
  return kFunctions;
}

}  // namespace lumat::io
