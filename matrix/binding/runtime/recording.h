// While lumat.grad records, every call is shown to its tape, lua/lumat/grad/tape.lua: one with a
// gradient rule to tape:record afterwards, and any other to tape:objection beforehand.
#pragma once

#include "matrix/binding/call.h"

namespace lumat::binding {

int run_recorded(Call& call, int (*run)(Call&));

}  // namespace lumat::binding
