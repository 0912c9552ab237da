// The tables of dtypes and of block formats, for lua/lumat/dtypes.lua.
#pragma once

#include "matrix/binding/call.h"

namespace lumat::binding {

void enter_dtypes(lua_State* lua);

}  // namespace lumat::binding
