// CUDA C++ to code that a GPU can load, through NVRTC.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace lumat::cuda {

struct Header {
  const char* name;
  const char* text;
};

struct Compilation {
  std::string source;
  std::vector<std::string> names;  // of the kernels that are wanted, as C++ spells them
  std::vector<std::string> options;
  std::span<const Header> headers;

  // The same for two compilations only if they give the same code.
  std::string key() const;
};

struct Binary {
  std::string image;
  std::vector<std::string> symbols;  // for each name
};

// Machine code, or for an architecture that NVRTC does not know yet PTX, which the driver compiles.
// Each is made once, and left in the folder that LUMAT_KEEP_KERNELS names, if it is set.
const Binary& compile(const Compilation& compilation, int architecture);

}  // namespace lumat::cuda
