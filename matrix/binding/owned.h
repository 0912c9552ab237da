// A C++ value in a userdata that scripts only hold and hand back.
#pragma once

#include "matrix/binding/call.h"

namespace lumat::binding {

// Its address names the type's metatable in the registry.
template <class T>
inline char metatable_key;

// Null if the value is of another type, or has been finalized.
template <class T>
Box<T>* to_owned(lua_State* lua, int position) {
  if (lua_type(lua, position) != LUA_TUSERDATA || lua_getmetatable(lua, position) == 0) {
    return nullptr;
  }
  lua_pushlightuserdata(lua, &metatable_key<T>);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  const bool matches = lua_rawequal(lua, -1, -2) != 0;
  lua_pop(lua, 2);
  auto* box = static_cast<Box<T>*>(lua_touserdata(lua, position));
  return matches && *box ? box : nullptr;
}

template <class T>
void define_owned(lua_State* lua) {
  lua_pushlightuserdata(lua, &metatable_key<T>);
  lua_newtable(lua);
  lua_pushcfunction(lua, [](lua_State* finalizing) {
    if (Box<T>* box = to_owned<T>(finalizing, 1)) box->reset();
    return 0;
  });
  lua_setfield(lua, -2, "__gc");
  lua_rawset(lua, LUA_REGISTRYINDEX);
}

template <class T>
int push_owned(lua_State* lua, T value) {
  new (lua_newuserdata(lua, sizeof(Box<T>))) Box<T>(std::move(value));
  lua_pushlightuserdata(lua, &metatable_key<T>);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_setmetatable(lua, -2);
  return 1;
}

}  // namespace lumat::binding
