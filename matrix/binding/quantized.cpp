#include "matrix/binding/quantized.h"

namespace lumat::binding {
namespace {

int quantize(Call& call) {
  return call.push(ops::quantize(call.argument(1, "the weight").matrix()).bytes);
}

int dequantize(Call& call) {
  return call.push(ops::dequantize(read_quantized(call, call.argument(1, "self"))));
}

constexpr Function kQuantizedInternal[] = {{"quantize", 1, quantize},
                                           {"dequantize", 1, dequantize}};

}  // namespace

// The table lists the bytes and the number of columns.
ops::QuantizedMatrix read_quantized(const Call& call, const Argument& weight) {
  if (weight.type() == LUA_TTABLE) {
    lua_rawgeti(call.lua(), weight.position(), 1);
    const Argument bytes = call.top("the quantized weight");
    lua_rawgeti(call.lua(), weight.position(), 2);
    const Argument cols = call.top("its width");
    if (bytes.is_matrix() && cols.type() == LUA_TNUMBER) return {bytes.matrix(), cols.size()};
  }
  weight.reject("a matrix, or a weight from lumat.quantize");
}

void enter_quantized(lua_State* lua) { enter_functions(lua, Table::internal, kQuantizedInternal); }

}  // namespace lumat::binding
