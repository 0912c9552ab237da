#include "matrix/binding/quantized/quantized.h"

namespace lumat::binding {
namespace {

BlockFormat block_format(const Argument& name) {
  return static_cast<BlockFormat>(name.choice(ops::kBlockFormatNames));
}

// Returns the words.
int quantize(Call& call) {
  const BlockFormat format = block_format(call.argument(2, "the format"));
  return call.push(ops::quantize(call.argument(1, "the weight").matrix(), format).words);
}

int dequantize(Call& call) {
  const Argument idx = call.argument(2, "idx");
  const auto rows = idx.given() ? std::optional(idx.indices()) : std::nullopt;
  return call.push(
      ops::dequantize(read_quantized(call, call.argument(1, "self")), rows ? &*rows : nullptr));
}

constexpr Function kQuantizedInternal[] = {{"quantize", 2, quantize},
                                           {"dequantize", 2, dequantize}};

}  // namespace

// The table lists the words, the number of columns and the format.
ops::QuantizedMatrix read_quantized(const Call& call, const Argument& weight) {
  if (weight.type() == LUA_TTABLE) {
    const auto entry = [&](int position, const char* name) {
      lua_rawgeti(call.lua(), weight.position(), position);
      return call.top(name);
    };
    const Argument words = entry(1, "the quantized weight");
    const Argument cols = entry(2, "its width");
    const Argument format = entry(3, "its format");
    if (words.is_matrix() && cols.type() == LUA_TNUMBER)
      return {words.matrix(), cols.size(), block_format(format)};
  }
  weight.reject("a matrix, or a weight from lumat.quantize");
}

void enter_quantized(lua_State* lua) { enter_functions(lua, Table::internal, kQuantizedInternal); }

}  // namespace lumat::binding
