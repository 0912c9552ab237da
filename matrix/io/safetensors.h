// safetensors: a JSON header, then the tensors' bytes.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

struct Tensors {
  std::vector<NamedMatrix> entries;  // in the order of the header
  Metadata metadata;
};

// The dimensions to save, for the entries that are not to have the two of their matrix.
using Dimensions = std::map<std::string, std::vector<Index>>;

Tensors load_safetensors(const std::string& path, WantedDType wanted);
void save_safetensors(const std::string& path, const Tensors& tensors,
                      const Dimensions& dimensions);

}  // namespace lumat::io
