// The native half of m[i][j]: plain C functions, whose calls through the FFI LuaJIT can compile.
// They raise no errors. Where one declines, lua/lumat/element_access.lua calls the method instead.
#include <cmath>

#include "matrix/binding/call.h"

namespace lumat::binding {
namespace {

using Handle = const Userdata<Matrix>*;

bool is_position(double position, Index count) {
  return position >= 1 && position <= static_cast<double>(count) &&
         position == static_cast<double>(static_cast<Index>(position));
}

bool has_row(Handle handle, double i) {
  const bool is_matrix = handle != nullptr && handle->type == &Userdata<Matrix>::mark;
  return is_matrix && handle->box && is_position(i, handle->box->rows());
}

// lumat.grad must see every call.
bool may_access(const Session* session, Handle handle, double i, double j) {
  return !session->is_recording && has_row(handle, i) && is_position(j, handle->box->cols());
}

// NaN to decline. It is always the plain one, since LuaJIT takes some others for tagged values.
double read_element(const Session* session, Handle handle, double i, double j) try {
  if (!may_access(session, handle, i, j)) return NAN;
  const double value =
      ops::element(*handle->box, static_cast<Index>(i) - 1, static_cast<Index>(j) - 1);
  return std::isnan(value) ? NAN : value;
} catch (const std::exception&) {
  return NAN;
}

bool write_element(const Session* session, Handle handle, double i, double j, double value) try {
  if (!may_access(session, handle, i, j)) return false;
  ops::fill(handle->box->block(static_cast<Index>(i) - 1, static_cast<Index>(j) - 1, {1, 1}),
            value);
  return true;
} catch (const std::exception&) {
  return false;
}

// Returns the addresses of the session and the three functions.
int element_functions(Call& call) {
  const auto address = [](auto* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  return call.push(address(&call.session()), address(has_row), address(read_element),
                   address(write_element));
}

constexpr Function kElementFunctions{"element_functions", 0, element_functions};

}  // namespace

void enter_element_access(lua_State* lua) {
  enter_function(lua, Table::internal, kElementFunctions);
}

}  // namespace lumat::binding
