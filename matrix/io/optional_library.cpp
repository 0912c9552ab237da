#include "matrix/io/optional_library.h"

#include <dlfcn.h>

#include "kernels/error.h"

namespace lumat::io {

OptionalLibrary::OptionalLibrary(std::initializer_list<const char*> files, const char* advice)
    : advice_(advice) {
  for (const char* file : files) {
    if (handle_ == nullptr) handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  }
  found(handle_);
}

void* OptionalLibrary::address_of(const char* symbol) const {
  return found(dlsym(handle_, symbol));
}

void* OptionalLibrary::found(void* address) const {
  if (address == nullptr) fail(advice_, " (", dlerror(), ")");
  return address;
}

}  // namespace lumat::io
