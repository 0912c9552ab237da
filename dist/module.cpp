// require "lumat.mpi": joins the job. Only lua/lumat/dist/ calls these functions, with the address
// of a message as a number, and it keeps messages far below the 2^31 elements that MPI can count.
#include <unistd.h>

#include <lua.hpp>

#include "dist/world.h"

namespace lumat::dist {
namespace {

// From the first two arguments: an address and a count.
template <class T>
std::span<T> message(lua_State* lua) {
  auto* first = reinterpret_cast<T*>(luaL_checkinteger(lua, 1));  // NOLINT(*-no-int-to-ptr)
  return {first, static_cast<std::size_t>(luaL_checkinteger(lua, 2))};
}

void check_mpi_runs(lua_State* lua) {
  if (has_mpi_ended()) luaL_error(lua, "lumat.dist cannot be used after MPI_Finalize");
}

int compare_texts(lua_State* lua) {
  if (getpid() != world().process) {
    return luaL_error(lua, "lumat.dist cannot be used in a process that a rank has forked");
  }
  check_mpi_runs(lua);
  std::size_t length = 0;
  const char* own = luaL_checklstring(lua, 1, &length);
  lua_newtable(lua);
  int count = 0;
  for (const std::string& text : compare({own, length})) {
    lua_pushlstring(lua, text.data(), text.size());
    lua_rawseti(lua, -2, ++count);
  }
  return 1;
}

int broadcast_bytes(lua_State* lua) {
  broadcast(message<std::byte>(lua), luaL_checkint(lua, 3));
  return 0;
}

template <class T>
int sum_values(lua_State* lua) {
  sum(message<T>(lua));
  return 0;
}

constexpr luaL_Reg kFunctions[] = {{"compare", compare_texts},
                                   {"broadcast", broadcast_bytes},
                                   {"sum_float", sum_values<float>},
                                   {"sum_double", sum_values<double>},
                                   {}};

int open_module(lua_State* lua) {
  check_mpi_runs(lua);
  lua_newtable(lua);
  luaL_setfuncs(lua, kFunctions, 0);
  const auto set = [&](const char* key, lua_Integer value) {
    lua_pushinteger(lua, value);
    lua_setfield(lua, -2, key);
  };
  set("rank", world().rank);
  set("size", world().size);
  set("local_rank", world().local_rank);
  set("cores", world().cores);
  set("seed", world().seed);
  lua_pushlstring(lua, kEnded.data(), kEnded.size());
  lua_setfield(lua, -2, "ENDED");
  return 1;
}

}  // namespace
}  // namespace lumat::dist

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_mpi(lua_State* lua) {
  return lumat::dist::open_module(lua);
}
