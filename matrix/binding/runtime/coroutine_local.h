// A Lua value for each coroutine, which is nil until it is set.
#pragma once

#include <lua.hpp>

namespace lumat::binding {

class CoroutineLocal {
 public:
  // False until any coroutine has had a value, which spares most scripts the lookups.
  bool is_in_use() const { return table_ != LUA_NOREF; }

  // Pushes the running coroutine's value. It must be in use.
  void push(lua_State* lua) const {
    lua_rawgeti(lua, LUA_REGISTRYINDEX, table_);
    lua_pushthread(lua);
    lua_rawget(lua, -2);
    lua_replace(lua, -2);
  }

  // The body of a Lua function that sets the value to its argument, and returns the one before.
  int swap(lua_State* lua) {
    lua_settop(lua, 1);
    if (!is_in_use()) {
      if (lua_isnil(lua, 1)) return 1;
      lua_newtable(lua);
      lua_newtable(lua);
      lua_pushliteral(lua, "k");  // a coroutine may be abandoned while it has a value
      lua_setfield(lua, -2, "__mode");
      lua_setmetatable(lua, -2);
      table_ = luaL_ref(lua, LUA_REGISTRYINDEX);
    }
    push(lua);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, table_);
    lua_pushthread(lua);
    lua_pushvalue(lua, 1);
    lua_rawset(lua, -3);
    lua_pop(lua, 1);
    return 1;
  }

 private:
  int table_ = LUA_NOREF;  // a reference in the registry
};

}  // namespace lumat::binding
