// IDX, the format of MNIST, plain or gzipped.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

Matrix load_idx(const std::string& path, WantedDType wanted);

}  // namespace lumat::io
