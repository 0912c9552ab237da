// The arguments that loading and saving share.
#pragma once

#include <algorithm>

#include "matrix/binding/call.h"
#include "matrix/binding/runtime/collector.h"
#include "matrix/io/format.h"
#include "matrix/ops/copy.h"

namespace lumat::binding {

// The system would stop reading a path at a zero byte, and so open another file.
inline std::string path_of(const Argument& argument) {
  const std::string_view path = argument.text();
  if (path.find('\0') != std::string::npos)
    fail("the path ", io::excerpt(path), " has a zero byte");
  return std::string(path);
}

inline std::optional<io::Format> chosen_format(const Options& options) {
  if (!options["format"].given()) return std::nullopt;
  std::vector<std::string_view> names;
  for (const io::FormatTraits& format : io::formats()) names.push_back(format.name);
  return static_cast<io::Format>(options["format"].choice(names));
}

// An option of another format would be ignored, so it is a mistake. `keys` is the column of the
// table of formats: load_options or save_options.
inline void check_options_apply(const Options& options, io::Format format,
                                io::FormatTraits::Words io::FormatTraits::*keys) {
  const io::FormatTraits::Words& own = traits(format).*keys;
  for (const io::FormatTraits& other : io::formats()) {
    for (const std::string_view key : other.*keys) {
      if (options[key].given() && std::find(own.begin(), own.end(), key) == own.end()) {
        fail("the option ", key, " is not for ", traits(format).name, " files");
      }
    }
  }
}

// The options dtype and device of a call that reads a file.
struct Destination {
  explicit Destination(const Options& options) : device(*options.placement().device) {
    if (options["dtype"].given()) dtype = options["dtype"].dtype();
  }

  Matrix placed(const Matrix& matrix) const { return ops::to(matrix, {matrix.dtype(), &device}); }

  Device& device;
  io::WantedDType dtype;
};

// A stream or an iterator cannot be rewound, so a call that has begun one must not be repeated if
// memory runs out. This repeats one step instead.
template <class Step>
auto with_own_retry(const Call& call, Step step) {
  try {
    return step();
  } catch (const OutOfMemory&) {
    collect_for_retry(call.lua());
  }
  try {
    return step();
  } catch (const OutOfMemory& error) {
    fail(error.what());
  }
}

// The list of read(entry) for each entry of a Lua list.
template <class Read>
auto read_list(const Call& call, const Argument& list, std::string_view name, Read read) {
  std::vector<decltype(read(list))> values;
  const Index count = list.list_length();
  for (int i = 1; i <= count; ++i) {
    lua_rawgeti(call.lua(), list.position(), i);
    const std::string entry = join("entry ", i, " of ", name);
    values.push_back(read(call.top(entry.c_str())));
    lua_pop(call.lua(), 1);
  }
  return values;
}

// Calls visit(key) for each key of a Lua table, which must be a string, with its value on top of
// the stack.
template <class Visit>
void for_each_named(const Call& call, const Argument& table, std::string_view name, Visit visit) {
  if (table.type() != LUA_TTABLE) table.reject("a table whose keys are names");
  lua_State* lua = call.lua();
  const std::string key_name = join("each key of ", name);
  for (lua_pushnil(lua); lua_next(lua, table.position()) != 0;) {
    const int key = lua_gettop(lua) - 1;
    visit(std::string(Argument(lua, call.session(), key, key_name.c_str()).text()));
    lua_settop(lua, key);
  }
}

// The map from each of those keys to read(value).
template <class Read>
auto read_map(const Call& call, const Argument& table, std::string_view name, Read read) {
  std::map<std::string, decltype(read(table))> values;
  for_each_named(call, table, name, [&](const std::string& key) {
    const std::string entry = join("entry ", io::excerpt(key), " of ", name);
    values.emplace(key, read(call.top(entry.c_str())));
  });
  return values;
}

template <class Value>
void push_list(const Call& call, const std::vector<Value>& values) {
  lua_createtable(call.lua(), static_cast<int>(values.size()), 0);
  int position = 0;
  for (const Value& value : values) {
    call.push(value);
    lua_rawseti(call.lua(), -2, ++position);
  }
}

template <class Pairs>
int push_table(const Call& call, const Pairs& pairs) {
  lua_createtable(call.lua(), 0, static_cast<int>(pairs.size()));
  for (const auto& [key, value] : pairs) {
    call.push(key, value);
    lua_rawset(call.lua(), -3);
  }
  return 1;
}

// Pushes a table from name to matrix, and the list of names.
inline int push_entries(const Call& call, const std::vector<io::NamedMatrix>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const io::NamedMatrix& entry : entries) names.push_back(entry.name);
  push_table(call, entries);
  push_list(call, names);
  return 2;
}

int load_chunks(const Call& call, const std::string& path, const Destination& destination);
int load_tensors(const Call& call, const std::string& path, io::Format format,
                 const Options& options);

void enter_chunk_files(lua_State* lua);
void enter_folders(lua_State* lua);
void enter_tensor_files(lua_State* lua);

}  // namespace lumat::binding
