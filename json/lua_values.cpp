#include "json/lua_values.h"

namespace lumat {
namespace {

void make_room(lua_State* lua, int depth) {
  if (depth > kDeepestNesting) fail("the JSON is nested more than ", kDeepestNesting, " deep");
  luaL_checkstack(lua, 3, nullptr);
}

// See lua/lumat/tokenizer/packed_list.lua.
void add_packed_strings(JsonDocument& document, std::string_view bytes, std::size_t count) {
  for (JsonValue& item : document.add_list(count)) {
    std::uint64_t length = 0;
    bytes.copy(reinterpret_cast<char*>(&length), sizeof length);
    const std::string_view text = bytes.substr(sizeof length, length);
    item = {Json::Kind::string, static_cast<std::uint32_t>(text.size())};
    item.text = text.data();
    bytes.remove_prefix(sizeof length + text.size());
  }
}

void add_lua_table(JsonDocument& document, lua_State* lua, int position, int depth) {
  make_room(lua, depth);
  if (luaL_getmetafield(lua, position, "packed_strings") != 0) {
    luaL_getmetafield(lua, position, "length");
    add_packed_strings(document, text_at(lua, -2), luaL_checkinteger(lua, -1));
    return lua_pop(lua, 2);
  }
  const int length = static_cast<int>(lua_objlen(lua, position));
  const int top = lua_gettop(lua);
  document.open();
  if (length > 0) {
    for (int index = 1; index <= length; ++index, lua_pop(lua, 1)) {
      lua_rawgeti(lua, position, index);
      add_lua_value(document, lua, top + 1, depth + 1);
    }
    return document.close(Json::Kind::list);
  }
  for (lua_pushnil(lua); lua_next(lua, position) != 0; lua_pop(lua, 1)) {
    if (lua_type(lua, top + 1) != LUA_TSTRING) fail("the keys of an object must be strings");
    document.add_string(text_at(lua, top + 1));
    add_lua_value(document, lua, top + 2, depth + 1);
  }
  document.close(Json::Kind::object);
}

}  // namespace

void push_json(lua_State* lua, const Json& json, int depth) {
  make_room(lua, depth);
  switch (json.kind()) {
    case Json::Kind::null: lua_pushnil(lua); break;
    case Json::Kind::boolean: lua_pushboolean(lua, json.boolean()); break;
    case Json::Kind::number: lua_pushnumber(lua, json.number()); break;
    case Json::Kind::string: push_text(lua, json.string()); break;
    case Json::Kind::list:
      lua_newtable(lua);
      for (int count = 0; const Json& item : json.list()) {
        item.is_null() ? lua_pushboolean(lua, false) : push_json(lua, item, depth + 1);
        lua_rawseti(lua, -2, ++count);
      }
      break;
    case Json::Kind::object:
      lua_newtable(lua);
      for (const Json& member : json.members()) {
        push_text(lua, member.key());
        push_json(lua, member, depth + 1);
        lua_rawset(lua, -3);
      }
      break;
  }
}

void add_lua_value(JsonDocument& document, lua_State* lua, int position, int depth) {
  switch (lua_type(lua, position)) {
    case LUA_TNIL: return document.add(Json::Kind::null);
    case LUA_TBOOLEAN: return document.add(Json::Kind::boolean, lua_toboolean(lua, position));
    case LUA_TNUMBER: return document.add(Json::Kind::number, lua_tonumber(lua, position));
    case LUA_TSTRING: return document.add_string(text_at(lua, position));
    case LUA_TTABLE: return add_lua_table(document, lua, position, depth);
    default: fail("JSON cannot hold a ", luaL_typename(lua, position));
  }
}

}  // namespace lumat
