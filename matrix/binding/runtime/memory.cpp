// The pools as scripts see them, and the native half of lua/lumat/scope.lua.
#include "matrix/binding/call.h"

namespace lumat::binding {
namespace {

int memory(Call& call) {
  const Argument name = call.argument(1, "device");
  const MemoryUse use =
      (name.given() ? name.device() : call.session().default_device()).pool().use();
  lua_newtable(call.lua());
  const auto set = [&](const char* key, Index bytes) {
    call.push(bytes);
    lua_setfield(call.lua(), -2, key);
  };
  set("in_use", use.in_use);
  set("cached", use.cached);
  set("peak", use.peak);
  return 1;
}

int empty_cache(Call& call) {
  Device::empty_caches();
  call.session().collector.forget_earlier_use();
  return 0;
}

int set_garbage_limit(Call& call) {
  Device::cpu().pool().set_garbage_limit(call.argument(1, "bytes").size());
  return 0;
}

// widen_cache(is_widening). Once that is undone, the cache shrinks when a block is next released.
int widen_cache(Call& call) {
  Device::cpu().pool().widen_cache(call.argument(1, "is_widening").boolean());
  return 0;
}

// swap_scope(scope or nil) returns the running coroutine's scope so far. It is not a Function,
// since it must neither start a collection nor be recorded.
int swap_scope(lua_State* lua) {
  return static_cast<Session*>(lua_touserdata(lua, lua_upvalueindex(1)))->scopes.swap(lua);
}

constexpr Function kMemory[] = {
    {"memory", 1, memory},
    {"empty_cache", 0, empty_cache},
    {"set_garbage_limit", 1, set_garbage_limit},
};
constexpr Function kMemoryInternal[] = {{"widen_cache", 1, widen_cache}};

}  // namespace

void Call::add_top_to_scope() const {
  const int matrix = lua_gettop(lua_);
  session_.scopes.push(lua_);
  if (lua_istable(lua_, -1)) {
    lua_pushvalue(lua_, matrix);
    lua_pushboolean(lua_, 1);
    lua_rawset(lua_, -3);
  }
  lua_settop(lua_, matrix);
}

void enter_memory(lua_State* lua) {
  enter_functions(lua, Table::module, kMemory);
  enter_functions(lua, Table::internal, kMemoryInternal);
  lua_pushvalue(lua, 1);
  lua_pushcclosure(lua, swap_scope, 1);
  lua_setfield(lua, static_cast<int>(Table::internal), "swap_scope");
}

}  // namespace lumat::binding
