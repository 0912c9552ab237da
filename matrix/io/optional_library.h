// A library that only some files need, and which is therefore loaded at their first use.
#pragma once

#include <initializer_list>

namespace lumat::io {

class OptionalLibrary {
 public:
  // Loads the first of `files` that is there. Errors begin with `advice`, which names the package.
  OptionalLibrary(std::initializer_list<const char*> files, const char* advice);

  void* address_of(const char* symbol) const;

 private:
  void* found(void* address) const;

  const char* advice_;
  void* handle_ = nullptr;
};

// A member that points to the function `name`, in a struct that has an OptionalLibrary `library`.
#define LUMAT_IMPORT(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(library.address_of(#name))

}  // namespace lumat::io
