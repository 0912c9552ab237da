// Precedes the source that the stand-in for NVRTC compiles, and is itself precompiled.
#ifndef LUMAT_COMPILED_ON_HOST_H
#define LUMAT_COMPILED_ON_HOST_H

#include <cuda_runtime.h>
#include <math.h>  // NOLINT(modernize-deprecated-headers): CUDA has these without std::

#include <limits>
#include <utility>

namespace lumat::cuda {
extern unsigned char block_shared_memory[];
}

namespace cuda_on_host {

// How to call a kernel, given only the addresses of its arguments. A library's list of these,
// `kernel_entries`, ends with one whose `kernel` is null.
struct Entry {
  void* kernel;
  void (*run)(void** arguments);
  // Clears the arguments' padding, and gives the size of each that could hold a pointer.
  void (*survey)(void** arguments, std::size_t* sizes);
  int parameter_count;
};

template <auto kKernel, class Indices, class... Parameters>
struct Caller;

template <auto kKernel, std::size_t... kIndex, class... Parameters>
struct Caller<kKernel, std::index_sequence<kIndex...>, Parameters...> {
  static void run(void** arguments) { kKernel(*static_cast<Parameters*>(arguments[kIndex])...); }
  static void survey([[maybe_unused]] void** arguments, std::size_t* sizes) {
#if __has_builtin(__builtin_clear_padding)
    (__builtin_clear_padding(static_cast<Parameters*>(arguments[kIndex])), ...);
#endif
    ((sizes[kIndex] = alignof(Parameters) >= sizeof(void*) ? sizeof(Parameters) : 0), ...);
  }
};

template <auto kKernel, class... Parameters>
Entry entry_of(void (*)(Parameters...)) {
  using Calls = Caller<kKernel, std::index_sequence_for<Parameters...>, Parameters...>;
  return {reinterpret_cast<void*>(kKernel), Calls::run, Calls::survey, sizeof...(Parameters)};
}

}  // namespace cuda_on_host

#endif
