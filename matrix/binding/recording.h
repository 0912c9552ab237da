// While lumat.grad records, every call is shown to its tape, lua/lumat/grad/tape.lua:
//   tape:before(name, changes_self, arguments...)   returns a reason to refuse the call, or
//                                                   whether it wants to see the results
//   tape:after(name, first_result, second_result, arguments...)
#pragma once

#include "matrix/binding/call.h"

namespace lumat::binding {

int run_recorded(Call& call, int (*run)(Call&));

}  // namespace lumat::binding
