// IDX, the format of MNIST, plain or gzipped.
#pragma once

#include <optional>

#include "matrix/matrix.h"

namespace lumat::io {

// On the CPU. Without a dtype, integers become int and reals keep their precision.
Matrix load_idx(const std::string& path, std::optional<DType> dtype);

}  // namespace lumat::io
