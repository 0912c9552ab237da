// C++ values in Lua's userdata.
#pragma once

#include <lua.hpp>
#include <optional>

namespace lumat::binding {

// Empty after free() or the finalizer, when Lua may still reach it.
template <class T>
using Box = std::optional<T>;

// The address of `mark` says what a userdata holds, in fewer calls than a look at its metatable.
template <class T>
struct Userdata {
  explicit Userdata(T&& value) : box(std::move(value)) {}

  static inline char mark;
  const char* type = &mark;
  Box<T> box;
};

// Null if the value is not a T's userdata.
template <class T>
Box<T>* to_box(lua_State* lua, int position) {
  auto* data = static_cast<Userdata<T>*>(lua_touserdata(lua, position));
  const bool matches = data != nullptr && lua_objlen(lua, position) == sizeof *data &&
                       data->type == &Userdata<T>::mark;
  return matches ? &data->box : nullptr;
}

// The caller gives it a metatable with the finalizer.
template <class T>
void push_userdata(lua_State* lua, T&& value) {
  new (lua_newuserdata(lua, sizeof(Userdata<T>))) Userdata<T>(std::forward<T>(value));
}

template <class T>
void set_finalizer(lua_State* lua, int metatable) {
  lua_pushcfunction(lua, [](lua_State* finalizing) {
    if (Box<T>* box = to_box<T>(finalizing, 1)) box->reset();
    return 0;
  });
  lua_setfield(lua, metatable, "__gc");
}

// For types that scripts only hold and hand back. The registry has their metatable under the mark.
template <class T>
void define_owned(lua_State* lua) {
  lua_pushlightuserdata(lua, &Userdata<T>::mark);
  lua_newtable(lua);
  set_finalizer<T>(lua, lua_gettop(lua));
  lua_rawset(lua, LUA_REGISTRYINDEX);
}

// Lua's collector does not see the memory that a value holds, so it is given the work that an
// allocation of about that size would cause.
template <class T>
int push_owned(lua_State* lua, T value, int kilobytes = 64) {
  if (kilobytes > 0 && lua_gc(lua, LUA_GCISRUNNING, 0) != 0) lua_gc(lua, LUA_GCSTEP, kilobytes);
  push_userdata(lua, std::move(value));
  lua_pushlightuserdata(lua, &Userdata<T>::mark);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_setmetatable(lua, -2);
  return 1;
}

// Null if the value is of another type, or has been finalized.
template <class T>
Box<T>* to_owned(lua_State* lua, int position) {
  Box<T>* box = to_box<T>(lua, position);
  return box != nullptr && *box ? box : nullptr;
}

}  // namespace lumat::binding
