// The native side of lumat.kernel, which lua/lumat/kernel/ builds on.
#pragma once

#include "matrix/binding/call.h"

namespace lumat::binding {

void enter_fused(lua_State* lua);

}  // namespace lumat::binding
