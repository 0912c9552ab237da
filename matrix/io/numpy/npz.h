// NumPy's .npz: a zip archive of .npy files.
#pragma once

#include "matrix/io/tensor_file.h"

namespace lumat::io {

std::unique_ptr<TensorFile> open_npz(const std::string& path);
void save_npz(const std::string& path, const std::vector<NamedMatrix>& entries,
              const Dimensions& dimensions, bool compress);

}  // namespace lumat::io
