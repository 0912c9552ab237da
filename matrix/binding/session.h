// What lumat keeps for one Lua state.
#pragma once

#include "matrix/binding/runtime/collector.h"
#include "matrix/binding/runtime/coroutine_local.h"
#include "matrix/binding/runtime/random_sequence.h"
#include "matrix/binding/userdata.h"
#include "matrix/ops/normalize/normalize.h"

namespace lumat::binding {

// Lives in a userdata that every function has as an upvalue, and needs no finalizer.
struct Session {
  int matrix_metatable = 0;  // references in the registry
  int stats_metatable = 0;
  CoroutineLocal scopes;    // the innermost one
  CoroutineLocal autocast;  // as autocast.cpp describes
  DType default_dtype = DType::float32;
  Device* chosen_device = nullptr;  // null until LUMAT_DEVICE has been read
  RandomSequence random;
  bool allow_tf32 = false;
  Collector collector;
  bool is_recording = false;  // whether calls are shown to the tape of lumat.grad

  Device& default_device();
};

}  // namespace lumat::binding
