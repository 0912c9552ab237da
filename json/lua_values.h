// Between Lua's values and JSON's, for the native modules that take either.
#pragma once

#include <lua.hpp>

#include "json/json.h"

namespace lumat {

inline constexpr int kDeepestNesting = 100;

inline std::string_view text_at(lua_State* lua, int position) {
  std::size_t length = 0;
  const char* text = luaL_checklstring(lua, position, &length);
  return {text, length};
}

inline int push_text(lua_State* lua, std::string_view text) {
  lua_pushlstring(lua, text.data(), text.size());
  return 1;
}

// null becomes nil, or false in a list, which so keeps its length.
void push_json(lua_State* lua, const Json& json, int depth = 0);

// Adds the value at that position. A table with an entry at 1 is a list, and any other an object.
// The value must outlive the document, which shares the bytes of a packed list.
void add_lua_value(JsonDocument& document, lua_State* lua, int position, int depth = 0);

// Turns an exception into a Lua error. Lua's own errors are no std::exception, and pass through.
template <lua_CFunction kFunction>
int guarded(lua_State* lua) {
  std::string message;
  try {
    return kFunction(lua);
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  push_text(lua, message);
  return lua_error(lua);
}

}  // namespace lumat
