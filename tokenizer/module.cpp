// require "lumat.text", for lua/lumat/tokenizer/, which checks the arguments. Ids and types count
// from 1 in Lua, and from 0 in the file and in C++.
#include <malloc.h>

#include "json/lua_values.h"
#include "tokenizer/letter_case.h"
#include "tokenizer/tokenizer.h"

namespace lumat::tokenizer {
namespace {

constexpr const char* kMetatable = "lumat.text.Tokenizer";

using Handle = std::unique_ptr<const Tokenizer>;

Handle& handle_of(lua_State* lua) {
  return *static_cast<Handle*>(luaL_checkudata(lua, 1, kMetatable));
}

const Tokenizer& self(lua_State* lua) {
  if (!handle_of(lua)) fail("the tokenizer has been freed");
  return *handle_of(lua);
}

Id id_argument(lua_State* lua) {
  const lua_Integer id = luaL_checkinteger(lua, 2);
  if (id < 1 || id > self(lua).size()) fail("no token has the id ", id);
  return static_cast<Id>(id - 1);
}

// read_tokenizer(file, changes) takes both as JSON.
int read_tokenizer(lua_State* lua) {
  const std::string_view text = text_at(lua, 1);
  const std::string_view changes = text_at(lua, 2);
  // The collector does not see a tokenizer's memory, which is about four times its file's size. So
  // it is given the work that such an allocation would cause.
  const int kilobytes = static_cast<int>(4 * text.size() / 1024);
  if (lua_gc(lua, LUA_GCISRUNNING, 0) != 0) lua_gc(lua, LUA_GCSTEP, kilobytes);
  auto* handle = new (lua_newuserdata(lua, sizeof(Handle))) Handle;
  luaL_setmetatable(lua, kMetatable);
  *handle = std::make_unique<Tokenizer>(JsonDocument(text).root(), JsonDocument(changes).root());
  malloc_trim(0);  // the document was larger than the tokenizer, and lay below it in the heap
  return 1;
}

int free_tokenizer(lua_State* lua) {
  handle_of(lua).reset();
  return 0;
}

int encode(lua_State* lua) {
  const std::vector<Id> ids = self(lua).encode(text_at(lua, 2), lua_toboolean(lua, 3));
  lua_createtable(lua, static_cast<int>(ids.size()), 0);
  for (int count = 0; const Id id : ids) {
    lua_pushinteger(lua, id + 1);
    lua_rawseti(lua, -2, ++count);
  }
  return 1;
}

int decode(lua_State* lua) {
  return push_text(lua, self(lua).decode(id_argument(lua), lua_toboolean(lua, 3)));
}

// A list of {id = special token, type = t} and {text = 1 or 2, type = t}.
void push_template(lua_State* lua, const Template& items) {
  lua_newtable(lua);
  for (int count = 0; const auto& [kind, type, id] : items) {
    lua_newtable(lua);
    lua_pushinteger(lua, type + 1);
    lua_setfield(lua, -2, "type");
    lua_pushinteger(lua, kind == TemplateItem::special_token ? id + 1 : kind + 1);
    lua_setfield(lua, -2, kind == TemplateItem::special_token ? "id" : "text");
    lua_rawseti(lua, -2, ++count);
  }
}

int templates(lua_State* lua) {
  push_template(lua, self(lua).templates().single);
  push_template(lua, self(lua).templates().pair);
  return 2;
}

int size(lua_State* lua) {
  lua_pushinteger(lua, self(lua).size());
  return 1;
}

int id(lua_State* lua) {
  const std::optional<Id> found = self(lua).find(text_at(lua, 2));
  found ? lua_pushinteger(lua, *found + 1) : lua_pushnil(lua);
  return 1;
}

int token(lua_State* lua) { return push_text(lua, self(lua).token(id_argument(lua))); }

int is_special(lua_State* lua) {
  lua_pushboolean(lua, self(lua).is_special(id_argument(lua)));
  return 1;
}

int is_added(lua_State* lua) {
  lua_pushboolean(lua, self(lua).is_added(id_argument(lua)));
  return 1;
}

int truncates_left(lua_State* lua) {
  lua_pushboolean(lua, self(lua).truncates_left());
  return 1;
}

int repair_utf8(lua_State* lua) { return push_text(lua, valid_utf8(text_at(lua, 1))); }

// Of a code point: its category, such as "Lu", and its text in lower, upper and title case.
int describe_character(lua_State* lua) {
  const auto code = static_cast<utf8proc_int32_t>(luaL_checkinteger(lua, 1));
  const auto [lower, upper, title] = cases_of(code);
  lua_pushstring(lua, utf8proc_category_string(code));
  for (const std::u32string& text : {lower, upper, title}) push_text(lua, to_utf8(text));
  return 4;
}

constexpr luaL_Reg kMethods[] = {{"__gc", free_tokenizer},
                                 {"encode", guarded<encode>},
                                 {"decode", guarded<decode>},
                                 {"templates", guarded<templates>},
                                 {"size", guarded<size>},
                                 {"id", guarded<id>},
                                 {"token", guarded<token>},
                                 {"is_special", guarded<is_special>},
                                 {"is_added", guarded<is_added>},
                                 {"truncates_left", guarded<truncates_left>},
                                 {}};

constexpr luaL_Reg kFunctions[] = {{"read_tokenizer", guarded<read_tokenizer>},
                                   {"repair_utf8", guarded<repair_utf8>},
                                   {"describe_character", guarded<describe_character>},
                                   {}};

}  // namespace
}  // namespace lumat::tokenizer

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_text(lua_State* lua) {
  luaL_newmetatable(lua, lumat::tokenizer::kMetatable);
  luaL_setfuncs(lua, lumat::tokenizer::kMethods, 0);
  lua_pushvalue(lua, -1);
  lua_setfield(lua, -2, "__index");
  lua_newtable(lua);
  luaL_setfuncs(lua, lumat::tokenizer::kFunctions, 0);
  return 1;
}
