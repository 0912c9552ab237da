// The native half of lua/lumat/autocast.lua. A coroutine's setting is nil for float and true for
// bfloat16. During a step of the backward pass it may be the Factors of that step's forward call.
#include "matrix/binding/call.h"

namespace lumat::binding {
namespace {

// It is not a Function, since it must neither start a collection nor be recorded.
int swap_autocast(lua_State* lua) {
  return static_cast<Session*>(lua_touserdata(lua, lua_upvalueindex(1)))->autocast.swap(lua);
}

int share_rounding(Call& call) {
  if (Box<ops::Factors>* factors = to_owned<ops::Factors>(call.lua(), 1))
    (*factors)->keep_only_views_of(call.argument(2, "grad").matrix());
  return 0;
}

int release_factors(Call& call) {
  if (Box<ops::Factors>* factors = to_owned<ops::Factors>(call.lua(), 1)) factors->reset();
  return 0;
}

int bfloat16_units(Call& call) {
  const char* units = call.argument(1, "device").device().backend().bfloat16_units();
  return units != nullptr ? call.push(std::string_view(units)) : 0;
}

constexpr Function kAutocastInternal[] = {
    {"share_rounding", 2, share_rounding},
    {"release_factors", 1, release_factors},
    {"bfloat16_units", 1, bfloat16_units},
};

}  // namespace

ops::Factors& Call::factors() const {
  if (factors_) return *factors_;
  bool allows_bfloat16 = false;
  if (session_.autocast.is_in_use()) {
    session_.autocast.push(lua_);
    allows_bfloat16 = lua_toboolean(lua_, -1) != 0;
    Box<ops::Factors>* of_step = to_owned<ops::Factors>(lua_, -1);
    lua_pop(lua_, 1);
    if (of_step != nullptr) return **of_step;
  }
  return factors_.emplace(allows_bfloat16, session_.allow_tf32, session_.is_recording);
}

bool Call::push_factors() const {
  if (!factors_ || !factors_->allows_bfloat16()) return false;
  push_owned(lua_, std::move(*factors_), 0);  // the pools count its matrices
  return true;
}

void enter_autocast(lua_State* lua) {
  define_owned<ops::Factors>(lua);
  enter_functions(lua, Table::internal, kAutocastInternal);
  lua_pushvalue(lua, 1);
  lua_pushcclosure(lua, swap_autocast, 1);
  lua_setfield(lua, static_cast<int>(Table::internal), "swap_autocast");
}

}  // namespace lumat::binding
