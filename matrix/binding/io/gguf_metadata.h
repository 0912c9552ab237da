// GGUF's metadata as a Lua table of numbers, booleans, strings and lists of them.
#pragma once

#include "matrix/binding/call.h"
#include "matrix/io/gguf/header.h"

namespace lumat::binding {

// The table's metatable has each key's type under `types`, so that it is saved as it was read. A
// list of strings under one of `packed_keys` is a table of its bytes, `packed`, and its `count`.
int push_gguf_metadata(const Call& call, const io::GgufMetadata& metadata,
                       std::span<const std::string> packed_keys);

// A key's type is the one in `types`, or the one that it was read with, or else follows its value.
io::GgufMetadata read_gguf_metadata(const Call& call, const Argument& table, const Argument& types);

}  // namespace lumat::binding
