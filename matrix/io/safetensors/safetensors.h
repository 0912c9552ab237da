// safetensors: a JSON header, then the tensors' bytes. A large checkpoint is several such files,
// called shards, with an index that says which has each tensor.
#pragma once

#include "matrix/io/tensor_file.h"

namespace lumat::io {

struct Tensors {
  std::vector<NamedMatrix> entries;
  Metadata metadata;
};

bool starts_as_safetensors(const std::string& path);
std::unique_ptr<TensorFile> open_safetensors(const std::string& path);
std::unique_ptr<TensorFile> open_shards(const std::string& index_path);

void save_safetensors(const std::string& path, const Tensors& tensors,
                      const Dimensions& dimensions);

}  // namespace lumat::io
