// The native side of lumat.quantize, whose weights lua/lumat/quantized.lua wraps in a table.
#pragma once

#include "matrix/binding/call.h"
#include "matrix/ops/quantized/quantized.h"

namespace lumat::binding {

ops::QuantizedMatrix read_quantized(const Call& call, const Argument& weight);

void enter_quantized(lua_State* lua);

}  // namespace lumat::binding
