#include "matrix/binding/runtime/recording.h"

namespace lumat::binding {
namespace {

constexpr int kMostSlots = 12;  // that a call of the tape takes on Lua's stack

// The registry has the tape under the session's address.
void push_tape_key(const Call& call) { lua_pushlightuserdata(call.lua(), &call.session()); }

// Pushes a method of the tape at that position, the tape, and the call's arguments as a list.
void push_method(const Call& call, int tape, const char* name) {
  lua_State* lua = call.lua();
  lua_getfield(lua, tape, name);
  lua_pushvalue(lua, tape);
  constexpr int kFieldsOfStep = 8;  // which the tape may add to this list
  lua_createtable(lua, call.count(), kFieldsOfStep);
  for (int position = 1; position <= call.count(); ++position) {
    lua_pushvalue(lua, position);
    lua_rawseti(lua, -2, position);
  }
  call.push(call.count());
  lua_setfield(lua, -2, "n");
}

// Calls that method with `further` arguments. If it returns a reason, that becomes an error. The
// tape's own calls are not recorded.
void call_method(const Call& call, int further) {
  call.session().is_recording = false;
  const int status = lua_pcall(call.lua(), 2 + further, 1, 0);
  call.session().is_recording = true;
  if (status != 0) lua_error(call.lua());
  if (lua_type(call.lua(), -1) == LUA_TSTRING) fail(call.top("the refusal").text());
}

// Pushes the tape, its table of recorded calls, and this call's entry there. Returns the position
// of the tape.
int push_entry(const Call& call) {
  lua_State* lua = call.lua();
  luaL_checkstack(lua, kMostSlots, "too many arguments");
  push_tape_key(call);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_getfield(lua, -1, "recorded_calls");
  lua_getfield(lua, -1, call.function().name);
  return lua_gettop(lua) - 2;
}

// Shows the tape a call whose results are on top of the stack, if they can carry a gradient.
void record_call(const Call& call, int tape, int results) {
  lua_State* lua = call.lua();
  const int first = lua_gettop(lua) - results + 1;
  const Matrix& output = **to_box<Matrix>(lua, first);
  if (output.empty() || is_integer(output.dtype())) return;
  const Shape shape = output.shape();
  luaL_checkstack(lua, kMostSlots, "too many arguments");
  push_method(call, tape, "record");
  lua_pushvalue(lua, tape + 2);
  lua_pushvalue(lua, first);
  call.push(shape.rows, shape.cols);
  results > 1 ? lua_pushvalue(lua, first + 1) : lua_pushnil(lua);
  call_method(call, call.push_factors() ? 6 : 5);
  lua_pop(lua, 1);
}

// Gives the registry the value at that position as the tape. Nil stops the recording.
void set_tape(const Call& call, int position) {
  push_tape_key(call);
  lua_pushvalue(call.lua(), position);
  lua_rawset(call.lua(), LUA_REGISTRYINDEX);
  call.session().is_recording = !lua_isnil(call.lua(), position);
}

// record(tape or nil, f) returns what pcall(f) would, and then goes back to any earlier tape.
// Called from here, f cannot yield and leave the recording on.
int record(Call& call) {
  lua_State* lua = call.lua();
  lua_settop(lua, 2);
  if (!lua_istable(lua, 1) && !lua_isnil(lua, 1)) fail("the tape must be a table");
  push_tape_key(call);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  set_tape(call, 1);
  lua_replace(lua, 1);

  const int status = lua_pcall(lua, 0, LUA_MULTRET, 0);

  call.session().is_recording = !lua_isnil(lua, 1);  // even if the stack is full
  luaL_checkstack(lua, 2, "too many results");
  set_tape(call, 1);
  call.push(status == 0);
  lua_replace(lua, 1);
  return lua_gettop(lua);
}

// The storage, lineage, first element's number, stride and shape of a matrix with elements; nothing
// for other values.
int locate(Call& call) {
  const Box<Matrix>* box = call.argument(1, "value").box<Matrix>();
  if (box == nullptr || !*box || (*box)->empty()) return 0;
  const Matrix& matrix = **box;
  const auto address = [](const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); };
  return call.push(address(matrix.storage()), matrix.lineage(),
                   address(matrix.data()) / element_size(matrix.dtype()),
                   matrix.rows() > 1 ? matrix.stride() : matrix.cols(), matrix.rows(),
                   matrix.cols());
}

// In one call, since the backward pass asks this of every gradient.
int shape_and_holders(Call& call) {
  const Matrix& matrix = call.self();
  return call.push(matrix.rows(), matrix.cols(), matrix.holders());
}

constexpr Function kRecordingInternal[] = {
    {"record", 2, record},
    {"is_recording", 0, [](Call& call) { return call.push(call.session().is_recording); }},
    {"locate", 1, locate},
    {"shape_and_holders", 1, shape_and_holders},
};

}  // namespace

int run_recorded(Call& call, int (*run)(Call&)) {
  lua_State* lua = call.lua();
  const Function& function = call.function();
  const bool changes_self = function.changes_self != nullptr && function.changes_self(call);
  const int tape = push_entry(call);
  const int entry_type = lua_type(lua, -1);
  if (!changes_self && entry_type == LUA_TTABLE) {
    const int results = run(call);
    record_call(call, tape, results);
    lua_getfield(lua, tape + 2, "hides_second_result");
    const int hidden = lua_toboolean(lua, -1);
    lua_pop(lua, 1 + hidden);
    return results - hidden;
  }
  if (changes_self || entry_type == LUA_TNIL) {
    push_method(call, tape, "objection");
    call_method(call, call.push(std::string_view(function.name), changes_self));
  }
  lua_settop(lua, call.count());
  return run(call);
}

void enter_recording(lua_State* lua) { enter_functions(lua, Table::internal, kRecordingInternal); }

}  // namespace lumat::binding
