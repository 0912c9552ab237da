#include "matrix/binding/call.h"

#include "matrix/binding/runtime/recording.h"

namespace lumat::binding {
namespace {

// See lua/lumat/causes.lua.
constexpr std::string_view kCause = " [cause: ";

// A message may quote anybody's text, which must not pass for a cause.
std::string without_causes(std::string text) {
  for (auto at = text.find(kCause); at != std::string::npos; at = text.find(kCause, at + 1)) {
    const auto end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + kCause.size());
    if (end != std::string::npos && text[end] == ']') text.insert(end + 1, ".");
  }
  return text;
}

// An operator's error is under its event's name, without the underscores.
std::string error_message(const Function& function, const char* problem) {
  const std::string_view name = function.name;
  return join("lumat.", name.substr(name.starts_with("__") ? 2 : 0), ": ", without_causes(problem));
}

std::string memory_message(const Function& function, const char* problem) {
  return join(error_message(function, problem), kCause, "out_of_memory]");
}

// The number of results, or nothing if memory ran out, after which the call can be repeated.
std::optional<int> attempt(Call& call) {
  const RandomKey random = call.session().random.key();
  const int top = lua_gettop(call.lua());
  try {
    return call.function().body(call);
  } catch (const OutOfMemory&) {
    call.session().random.restart_at(random);
    lua_settop(call.lua(), top);
    return std::nullopt;
  }
}

int run(Call& call) {
  const int most = call.function().max_arguments;
  if (most != Function::kAnyCount && call.count() > most) {
    const int surplus = call.count() - most;
    fail("got ", surplus, surplus == 1 ? " argument" : " arguments", " too many, starting with ",
         describe(call.lua(), most + 1));
  }
  if (const auto results = attempt(call)) return *results;
  collect_for_retry(call.lua());
  if (const auto results = attempt(call)) return *results;
  // Libraries such as cuBLAS take their memory from the system, not from the pools.
  Device::empty_caches();
  return call.function().body(call);
}

// Lua's own errors pass through here as foreign exceptions, so there is no catch (...).
int dispatch(lua_State* lua) {
  auto& session = *static_cast<Session*>(lua_touserdata(lua, lua_upvalueindex(1)));
  const auto& function = *static_cast<const Function*>(lua_touserdata(lua, lua_upvalueindex(2)));
  Call call(lua, session, function, lua_gettop(lua));
  std::string message;
  try {
    session.collector.collect_if_due(lua);
    return session.is_recording ? run_recorded(call, run) : run(call);
  } catch (const std::bad_alloc&) {
    message = memory_message(function, "out of memory");
  } catch (const OutOfMemory& error) {
    message = memory_message(function, error.what());
  } catch (const std::exception& error) {
    message = error_message(function, error.what());
  }
  luaL_where(lua, 1);
  call.push(message);
  lua_concat(lua, 2);
  return lua_error(lua);
}

}  // namespace

int Call::push_closure(const Function& function) const {
  lua_pushvalue(lua_, lua_upvalueindex(1));
  lua_pushlightuserdata(lua_, const_cast<Function*>(&function));
  lua_pushvalue(lua_, -3);
  lua_pushcclosure(lua_, dispatch, 3);
  lua_replace(lua_, -2);
  return 1;
}

void enter_function(lua_State* lua, Table table, const Function& function) {
  lua_pushvalue(lua, 1);
  lua_pushlightuserdata(lua, const_cast<Function*>(&function));
  lua_pushcclosure(lua, dispatch, 2);
  lua_setfield(lua, static_cast<int>(table), function.name);
}

void enter_functions(lua_State* lua, Table table, std::span<const Function> functions) {
  for (const Function& function : functions) enter_function(lua, table, function);
}

}  // namespace lumat::binding
