// require "lumat.native_json", for lua/lumat/json.lua.
#include <utility>

#include "json/lua_values.h"

namespace lumat {
namespace {

int decode(lua_State* lua) {
  push_json(lua, JsonDocument(text_at(lua, 1)).root());
  return 1;
}

int update(lua_State* lua) {
  return push_text(lua, updated_json(text_at(lua, 1), text_at(lua, 2)));
}

void write_json(std::string& text, const Json& json, int depth) {
  if (depth > kDeepestNesting) fail("the JSON is nested more than ", kDeepestNesting, " deep");
  switch (json.kind()) {
    case Json::Kind::null: text += "null"; return;
    case Json::Kind::boolean: text += json.boolean() ? "true" : "false"; return;
    case Json::Kind::number: text += to_text(json.number()); return;
    case Json::Kind::string: text += json_string(json.string()); return;
    case Json::Kind::list:
    case Json::Kind::object: break;
  }
  const bool is_list = json.kind() == Json::Kind::list;
  text += is_list ? '[' : '{';
  for (const char* comma = ""; const Json& item : is_list ? json.list() : json.members()) {
    text += std::exchange(comma, ",");
    if (!is_list) text += json_string(item.key()) + ':';
    write_json(text, item, depth + 1);
  }
  text += is_list ? ']' : '}';
}

int part(lua_State* lua) {
  const JsonDocument document(text_at(lua, 1));
  Json json = document.root();
  for (int key = 2; key <= lua_gettop(lua); ++key) json = json[text_at(lua, key)];
  std::string text;
  write_json(text, json, 0);
  return push_text(lua, text);
}

int quote(lua_State* lua) { return push_text(lua, json_string(text_at(lua, 1))); }

constexpr luaL_Reg kFunctions[] = {{"decode", guarded<decode>},
                                   {"update", guarded<update>},
                                   {"part", guarded<part>},
                                   {"quote", guarded<quote>},
                                   {}};

}  // namespace
}  // namespace lumat

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_native_json(lua_State* lua) {
  lua_newtable(lua);
  luaL_setfuncs(lua, lumat::kFunctions, 0);
  return 1;
}
