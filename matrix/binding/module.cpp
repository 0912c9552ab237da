// require "lumat.core": the native functions, in tables that lua/lumat/init.lua puts together.
#include "matrix/binding/fused/fused.h"
#include "matrix/binding/matrix/dtypes.h"
#include "matrix/binding/quantized/quantized.h"

namespace lumat::binding {
namespace {

constexpr std::array kTableNames{"module",           "internal",      "matrix_methods",
                                 "matrix_metatable", "stats_methods", "stats_metatable"};

// Returns the metatable's reference in the registry.
template <class T>
int define_type(lua_State* lua, Table metatable, Table methods) {
  const int position = static_cast<int>(metatable);
  set_finalizer<T>(lua, position);
  lua_pushvalue(lua, static_cast<int>(methods));
  lua_setfield(lua, position, "__index");
  lua_pushvalue(lua, position);
  return luaL_ref(lua, LUA_REGISTRYINDEX);
}

int open_module(lua_State* lua) {
  lua_settop(lua, 0);
  auto* session = new (lua_newuserdata(lua, sizeof(Session))) Session;
  for (std::size_t i = 0; i < kTableNames.size(); ++i) lua_newtable(lua);
  session->matrix_metatable =
      define_type<Matrix>(lua, Table::matrix_metatable, Table::matrix_methods);
  session->stats_metatable =
      define_type<ops::Stats>(lua, Table::stats_metatable, Table::stats_methods);
  for (const auto enter :
       {enter_constructors,   enter_matrix_methods, enter_operations,  enter_operators,
        enter_stats,          enter_runtime,        enter_loading,     enter_saving,
        enter_foreign_memory, enter_recording,      enter_autocast,    enter_product,
        enter_training,       enter_attention,      enter_convolution, enter_pooling,
        enter_batch_norm,     enter_sequences,      enter_normalize,   enter_sound,
        enter_fused,          enter_quantized,      enter_cuda_kernel, enter_memory,
        enter_element_access, enter_dtypes}) {
    enter(lua);
  }
  lua_pushliteral(lua, LUMAT_VERSION);
  lua_setfield(lua, static_cast<int>(Table::module), "_VERSION");

  lua_newtable(lua);
  int position = static_cast<int>(Table::module);
  for (const char* name : kTableNames) {
    lua_pushvalue(lua, position++);
    lua_setfield(lua, -2, name);
  }
  return 1;
}

}  // namespace
}  // namespace lumat::binding

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_core(lua_State* lua) {
  return lumat::binding::open_module(lua);
}
