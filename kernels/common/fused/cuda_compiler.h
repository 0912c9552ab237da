// Compiling CUDA C++ at run time, as the rest of lumat sees it. It takes NVRTC, but no GPU.
#pragma once

#include "kernels/common/fused/program.h"

namespace lumat {

struct RawSource {
  std::string text;
  std::string name;  // of the kernel, as C++ spells it
  std::vector<std::string> options;
};

struct RawParameter {
  enum class Kind : std::uint8_t { other, integer, real, untyped };

  bool is_pointer;
  // Of the parameter, or of what it points to; `untyped` is void.
  Kind kind;
  int bytes;
};

struct RawLaunch {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  Index shared_bytes;
};

// An architecture is a number such as 90, for sm_90. Errors carry the compiler's message.
class CudaCompiler {
 public:
  virtual int architecture_of(const Backend& gpu) const = 0;
  virtual std::vector<RawParameter> compile(const RawSource&, int architecture) const = 0;
  // Compiles every form of a kernel written in Lua, and returns the bytes of code.
  virtual Index compile(const Fused&, DType, int architecture) const = 0;
  // On the GPU that this thread has entered, with the address of each argument.
  virtual void launch(const RawSource&, const RawLaunch&, void** arguments) const = 0;

 protected:
  ~CudaCompiler() = default;
};

using OpenCompiler = const CudaCompiler*();
inline constexpr const char* kOpenCompilerSymbol = "lumat_open_compiler";

}  // namespace lumat
