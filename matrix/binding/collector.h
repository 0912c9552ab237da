// Lua's collector sees a matrix as a few bytes, so it is told when to run.
#pragma once

#include "matrix/binding/session.h"

namespace lumat::binding {

// Collects if native memory has grown enough to be worth it, unless the collector is stopped.
void collect_if_due(lua_State* lua, Session& session);

// Collects all that can be, and leaves a stopped collector stopped.
void collect_for_retry(lua_State* lua);

}  // namespace lumat::binding
