// The native side of lumat.kernel and lumat.cuda_kernel, which lua/lumat/kernel/ builds on.
#pragma once

#include "matrix/binding/call.h"

namespace lumat::binding {

// Calls take(entry) for each entry of a list.
template <class Take>
void for_entries(const Call& call, const Argument& list, const char* entry_name, Take take) {
  const Index count = list.list_length();
  for (int k = 1; k <= count; ++k) {
    lua_rawgeti(call.lua(), list.position(), k);
    take(call.top(entry_name));
    lua_pop(call.lua(), 1);
  }
}

void enter_fused(lua_State* lua);
void enter_cuda_kernel(lua_State* lua);

}  // namespace lumat::binding
