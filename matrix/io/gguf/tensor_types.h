// GGUF's numbers for the types of tensors.
#pragma once

#include <variant>

#include "kernels/common/quantized/quantized.h"
#include "matrix/io/stored.h"

namespace lumat::io {

// Plain elements, blocks, or the name of a type that lumat does not read.
using GgufType = std::variant<Stored, BlockFormat, std::string>;

GgufType gguf_type(std::uint32_t number);
std::uint32_t gguf_number(DType dtype);
std::string name_of(const GgufType& type);

}  // namespace lumat::io
