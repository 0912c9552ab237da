// What lumat keeps for one Lua state, and the two userdata types.
#pragma once

#include <lua.hpp>
#include <optional>

#include "matrix/ops/normalize.h"

namespace lumat::binding {

struct Metatable {
  int reference;        // in the registry
  const void* address;  // for a quick type check
};

// Lives in a userdata that every function has as an upvalue, and needs no finalizer.
struct Session {
  Metatable matrix_type{};
  Metatable stats_type{};
  DType default_dtype = DType::float32;
  Device* chosen_device = nullptr;  // null until LUMAT_DEVICE has been read
  RandomKey random{};
  bool allow_tf32 = false;
  Index lowest_pressure = 0;  // since the last collection
  bool is_recording = false;  // whether calls are shown to the tape of lumat.grad

  Device& default_device();

  template <class T>
  const Metatable& type_of() const {
    return std::is_same_v<T, Matrix> ? matrix_type : stats_type;
  }
};

// A userdata's contents. It is empty after free() or the finalizer, when Lua may still reach it.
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
Box<T>* to_box(lua_State* lua, const Session&, int position) {
  auto* data = static_cast<Userdata<T>*>(lua_touserdata(lua, position));
  const bool matches = data != nullptr && lua_objlen(lua, position) == sizeof *data &&
                       data->type == &Userdata<T>::mark;
  return matches ? &data->box : nullptr;
}

template <class T>
void push_box(lua_State* lua, const Session& session, T&& value) {
  new (lua_newuserdata(lua, sizeof(Userdata<T>))) Userdata<T>(std::forward<T>(value));
  lua_rawgeti(lua, LUA_REGISTRYINDEX, session.type_of<T>().reference);
  lua_setmetatable(lua, -2);
}

}  // namespace lumat::binding
