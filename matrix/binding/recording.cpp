#include "matrix/binding/recording.h"

namespace lumat::binding {
namespace {

// What the tape's methods take beside the call's arguments, with the method itself.
constexpr int kMostExtraSlots = 5;

// The registry has the tape under the session's address.
void push_tape_key(const Call& call) { lua_pushlightuserdata(call.lua(), &call.session()); }

// Pushes the method, the tape and the call's name.
void begin_message(const Call& call, const char* method) {
  lua_State* lua = call.lua();
  luaL_checkstack(lua, call.count() + kMostExtraSlots, "too many arguments");
  push_tape_key(call);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_getfield(lua, -1, method);
  lua_insert(lua, -2);
  lua_pushstring(lua, call.function().name);
}

// Adds the call's arguments to the `pushed` ones. The tape's own calls are not recorded.
void send_message(const Call& call, int pushed, int results) {
  lua_State* lua = call.lua();
  for (int position = 1; position <= call.count(); ++position) lua_pushvalue(lua, position);
  call.session().is_recording = false;
  const int status = lua_pcall(lua, pushed + call.count(), results, 0);
  call.session().is_recording = true;
  if (status != 0) lua_error(lua);
}

// record(tape, f) returns the results of f. Called from here, f cannot yield and leave the
// recording on.
int record(Call& call) {
  lua_State* lua = call.lua();
  if (call.session().is_recording) fail("a recording is under way");
  if (call.argument(1, "the tape").type() != LUA_TTABLE) fail("the tape must be a table");
  lua_settop(lua, 2);
  push_tape_key(call);
  lua_pushvalue(lua, 1);
  lua_rawset(lua, LUA_REGISTRYINDEX);

  call.session().is_recording = true;
  const int status = lua_pcall(lua, 0, LUA_MULTRET, 0);
  call.session().is_recording = false;

  luaL_checkstack(lua, 2, "too many results");
  push_tape_key(call);
  lua_pushnil(lua);
  lua_rawset(lua, LUA_REGISTRYINDEX);
  return status != 0 ? lua_error(lua) : lua_gettop(lua) - 1;
}

// The storage, lineage, first element's number and stride of a matrix; nothing for other values.
int locate(Call& call) {
  const Box<Matrix>* box = call.argument(1, "value").box<Matrix>();
  if (box == nullptr || !*box) return 0;
  const Matrix& matrix = **box;
  const auto address = [](const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); };
  return call.push(address(matrix.storage()), matrix.lineage(),
                   address(matrix.data()) / element_size(matrix.dtype()),
                   matrix.rows() > 1 ? matrix.stride() : matrix.cols());
}

constexpr Function kInternal[] = {
    {"record", 2, record},
    {"is_recording", 0, [](Call& call) { return call.push(call.session().is_recording); }},
    {"locate", 1, locate},
};

}  // namespace

int run_recorded(Call& call, int (*run)(Call&)) {
  lua_State* lua = call.lua();
  const Function& function = call.function();
  begin_message(call, "before");
  call.push(function.changes_self != nullptr && function.changes_self(call));
  send_message(call, 3, 1);
  if (lua_type(lua, -1) == LUA_TSTRING) fail(call.top("the refusal").text());
  const bool wants_results = lua_toboolean(lua, -1) != 0;
  lua_pop(lua, 1);

  const int results = run(call);
  if (!wants_results) return results;
  const int first = lua_gettop(lua) - results + 1;
  begin_message(call, "after");
  for (int k = 0; k < 2; ++k) k < results ? lua_pushvalue(lua, first + k) : lua_pushnil(lua);
  send_message(call, 4, 0);
  return results;
}

void enter_recording(lua_State* lua) { enter_functions(lua, Table::internal, kInternal); }

}  // namespace lumat::binding
