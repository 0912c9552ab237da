// require "lumat.native_json", for lua/lumat/json.lua.
#include "json/lua_values.h"

namespace lumat {
namespace {

int decode(lua_State* lua) {
  push_json(lua, JsonDocument(text_at(lua, 1)).root());
  return 1;
}

int update(lua_State* lua) {
  return push_text(lua, updated_json(text_at(lua, 1), text_at(lua, 2)));
}

int quote(lua_State* lua) { return push_text(lua, json_string(text_at(lua, 1))); }

constexpr luaL_Reg kFunctions[] = {
    {"decode", guarded<decode>}, {"update", guarded<update>}, {"quote", guarded<quote>}, {}};

}  // namespace
}  // namespace lumat

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_native_json(lua_State* lua) {
  lua_newtable(lua);
  luaL_setfuncs(lua, lumat::kFunctions, 0);
  return 1;
}
