#include "matrix/binding/matrix/dtypes.h"

#include "kernels/common/quantized/quantized.h"

namespace lumat::binding {
namespace {

const char* name_of(DTypeKind kind) {
  switch (kind) {
    case DTypeKind::real: return "real";
    case DTypeKind::integer: return "integer";
    case DTypeKind::compact: return "compact";
  }
  __builtin_unreachable();
}

// Adds a row to the list at the top of the stack. `bytes` is the mean for one value.
void append_row(lua_State* lua, const char* name, const char* kind, double bytes,
                bool is_writable) {
  lua_newtable(lua);
  lua_pushstring(lua, name);
  lua_setfield(lua, -2, "name");
  lua_pushstring(lua, kind);
  lua_setfield(lua, -2, "kind");
  lua_pushnumber(lua, bytes);
  lua_setfield(lua, -2, "bytes");
  lua_pushboolean(lua, static_cast<int>(is_writable));
  lua_setfield(lua, -2, "is_writable");
  lua_rawseti(lua, -2, static_cast<int>(lua_objlen(lua, -2)) + 1);
}

}  // namespace

void enter_dtypes(lua_State* lua) {
  lua_newtable(lua);
  for (const DTypeTraits& dtype : kDTypes) {
    append_row(lua, dtype.name, name_of(dtype.kind), static_cast<double>(dtype.size), true);
  }
  for (std::size_t k = 0; k < std::size(kBlockFormats); ++k) {
    const BlockFormatTraits& format = kBlockFormats[k];
    const double bytes = static_cast<double>(format.bytes) / static_cast<double>(format.values);
    append_row(lua, format.name, "quantized", bytes, can_quantize_to(static_cast<BlockFormat>(k)));
  }
  lua_setfield(lua, static_cast<int>(Table::internal), "dtypes");
}

}  // namespace lumat::binding
