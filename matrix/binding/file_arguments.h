// The arguments that loading and saving share.
#pragma once

#include <algorithm>

#include "matrix/binding/call.h"
#include "matrix/io/format.h"

namespace lumat::binding {

// The system would stop reading a path at a zero byte, and so open another file.
inline std::string path_of(const Argument& argument) {
  const std::string_view path = argument.text();
  if (path.find('\0') != std::string::npos)
    fail("the path ", io::excerpt(path), " has a zero byte");
  return std::string(path);
}

inline io::Format format_of(const std::string& path, const Options& options) {
  if (!options["format"].given())
    return io::at_place(path, [&] { return io::format_by_name(path); });
  return static_cast<io::Format>(options["format"].choice(io::kFormatNames));
}

inline std::string_view name_of(io::Format format) {
  return io::kFormatNames[static_cast<int>(format)];
}

// An option that the format would ignore is a mistake.
inline void check_options_apply(const Options& options, std::initializer_list<const char*> keys,
                                io::Format format, std::initializer_list<io::Format> formats) {
  if (std::find(formats.begin(), formats.end(), format) != formats.end()) return;
  for (const char* key : keys) {
    if (options[key].given()) fail("the option ", key, " is not for ", name_of(format), " files");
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

inline void push_list(const Call& call, const std::vector<std::string>& texts) {
  lua_createtable(call.lua(), static_cast<int>(texts.size()), 0);
  int position = 0;
  for (const std::string& text : texts) {
    call.push(text);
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

}  // namespace lumat::binding
