// A chunk's metadata is the text of a Lua table. nerv runs it; lumat parses it as data.
#pragma once

#include <string>
#include <variant>
#include <vector>

namespace lumat::io {

struct LuaField;
using LuaTable = std::vector<LuaField>;
using LuaValue = std::variant<bool, double, std::string, LuaTable>;

struct LuaField {
  LuaValue key;
  LuaValue value;
};

// Takes literals alone. Its recursion is as deep as the text is long, so the caller limits that.
LuaTable parse_lua_table(std::string_view text);

}  // namespace lumat::io
