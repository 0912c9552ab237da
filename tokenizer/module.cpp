// require "lumat.text", for lua/lumat/tokenizer/, which checks the arguments. Ids and types count
// from 1 in Lua, and from 0 in the file and in C++.
#include <malloc.h>

#include "json/lua_values.h"
#include "tokenizer/letter_case.h"
#include "tokenizer/tokenizer.h"

namespace lumat::tokenizer {
namespace {

template <class T>
using Handle = std::unique_ptr<const T>;

template <class T>
constexpr const char* kMetatable = "lumat.text.Tokenizer";
template <>
constexpr const char* kMetatable<JsonDocument> = "lumat.text.File";

template <class T>
Handle<T>& handle_at(lua_State* lua, int position) {
  return *static_cast<Handle<T>*>(luaL_checkudata(lua, position, kMetatable<T>));
}

template <class T>
int free_handle(lua_State* lua) {
  handle_at<T>(lua, 1).reset();
  return 0;
}

// The collector does not see what a handle holds, so it is given the work that an allocation of so
// many bytes would cause.
template <class T>
Handle<T>& push_handle(lua_State* lua, std::size_t bytes) {
  if (lua_gc(lua, LUA_GCISRUNNING, 0) != 0) lua_gc(lua, LUA_GCSTEP, static_cast<int>(bytes / 1024));
  auto* handle = new (lua_newuserdata(lua, sizeof(Handle<T>))) Handle<T>;
  luaL_setmetatable(lua, kMetatable<T>);
  return *handle;
}

const Tokenizer& self(lua_State* lua) {
  const Handle<Tokenizer>& handle = handle_at<Tokenizer>(lua, 1);
  if (!handle) fail("the tokenizer has been freed");
  return *handle;
}

Id id_at(lua_State* lua, int position) {
  const lua_Integer id = luaL_checkinteger(lua, position);
  if (id < 1 || id > self(lua).size()) fail("no token has the id ", id);
  return static_cast<Id>(id - 1);
}

// Pushes a list, for each of whose indices `push_item` pushes the value.
template <class PushItem>
void push_list(lua_State* lua, std::size_t count, const PushItem& push_item) {
  lua_createtable(lua, static_cast<int>(count), 0);
  for (std::size_t index = 0; index < count; ++index) {
    push_item(index);
    lua_rawseti(lua, -2, static_cast<int>(index + 1));
  }
}

void push_without(lua_State* lua, const Json& object,
                  std::initializer_list<std::string_view> keys) {
  lua_newtable(lua);
  for (const Json& member : object.members()) {
    if (std::ranges::count(keys, member.key()) > 0) continue;
    push_text(lua, member.key());
    push_json(lua, member);
    lua_rawset(lua, -3);
  }
}

// parse_file(text) gives a tokenizer.json as a description, and a handle on the whole. The
// description lacks the vocabulary and the merges, which would be slow and large in Lua.
int parse_file(lua_State* lua) {
  const std::string_view text = text_at(lua, 1);
  Handle<JsonDocument>& document = push_handle<JsonDocument>(lua, 2 * text.size());
  document = std::make_unique<JsonDocument>(text);
  const Json file = document->root();
  if (file.kind() != Json::Kind::object || file["model"].kind() != Json::Kind::object) {
    fail("there is no \"model\", so this is not a tokenizer.json");
  }
  push_without(lua, file, {"model"});
  push_without(lua, file["model"], {"vocab", "merges"});
  push_text(lua, type_of_model(file["model"]));
  lua_setfield(lua, -2, "type");
  lua_setfield(lua, -2, "model");
  lua_insert(lua, -2);
  return 2;
}

// new_tokenizer(description, file) frees the handle from parse_file. Without one, the description's
// model has the lists.
int new_tokenizer(lua_State* lua) {
  constexpr std::size_t kBytesPerToken = 100;
  {
    const bool has_file = !lua_isnoneornil(lua, 2);
    const Handle<JsonDocument> file =
        has_file ? std::move(handle_at<JsonDocument>(lua, 2)) : nullptr;
    JsonDocument description;
    add_lua_value(description, lua, 1);
    const Json lists = (file ? *file : description).root()["model"];
    auto tokenizer = std::make_unique<Tokenizer>(description.root(), lists);
    const std::size_t bytes = kBytesPerToken * tokenizer->size();
    push_handle<Tokenizer>(lua, bytes) = std::move(tokenizer);
  }
  malloc_trim(0);  // the documents were larger than the tokenizer, and lay below it in the heap
  return 1;
}

int push_ids(lua_State* lua, const std::vector<Token>& tokens) {
  push_list(lua, tokens.size(), [&](std::size_t at) { lua_pushinteger(lua, tokens[at].id + 1); });
  return 1;
}

// encode(text, special, skipped) also gives offsets if `skipped`, the bytes before the text, is
// given.
int encode(lua_State* lua) {
  const std::vector<Token> tokens = self(lua).encode(text_at(lua, 2), lua_toboolean(lua, 3));
  if (lua_isnoneornil(lua, 4)) return push_ids(lua, tokens);
  const lua_Integer skipped = luaL_checkinteger(lua, 4);
  push_ids(lua, tokens);
  push_list(lua, tokens.size(), [&](std::size_t at) {
    const lua_Integer ends[] = {skipped + tokens[at].begin + 1, skipped + tokens[at].end};
    push_list(lua, 2, [&](std::size_t side) { lua_pushinteger(lua, ends[side]); });
  });
  return 2;
}

// encode_between(text, previous, next), where either id may be nil.
int encode_between(lua_State* lua) {
  const auto neighbour = [&](int position) {
    return lua_isnoneornil(lua, position) ? std::nullopt : std::optional(id_at(lua, position));
  };
  return push_ids(lua, self(lua).encode_between(neighbour(3), text_at(lua, 2), neighbour(4)));
}

// The left id of each merge, its right id, and the scores.
int model_lists(lua_State* lua) {
  const Tokenizer& tokenizer = self(lua);
  const std::vector<std::array<Id, 2>> merges = tokenizer.model().merges();
  const std::vector<double> scores = tokenizer.model().scores();
  for (const int side : {0, 1}) {
    push_list(lua, merges.size(),
              [&](std::size_t at) { lua_pushinteger(lua, merges[at][side] + 1); });
  }
  push_list(lua, scores.size(), [&](std::size_t id) { lua_pushnumber(lua, scores[id]); });
  return 3;
}

int decode(lua_State* lua) {
  return push_text(lua, self(lua).decode(id_at(lua, 2), lua_toboolean(lua, 3)));
}

// A list of {id = special token, type = t} and {text = 1 or 2, type = t}.
void push_template(lua_State* lua, const Template& items) {
  push_list(lua, items.size(), [&](std::size_t at) {
    const auto& [kind, type, id] = items[at];
    lua_newtable(lua);
    lua_pushinteger(lua, type + 1);
    lua_setfield(lua, -2, "type");
    lua_pushinteger(lua, kind == TemplateItem::special_token ? id + 1 : kind + 1);
    lua_setfield(lua, -2, kind == TemplateItem::special_token ? "id" : "text");
  });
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

int token(lua_State* lua) { return push_text(lua, self(lua).token(id_at(lua, 2))); }

int is_special(lua_State* lua) {
  lua_pushboolean(lua, self(lua).is_special(id_at(lua, 2)));
  return 1;
}

int is_added(lua_State* lua) {
  lua_pushboolean(lua, self(lua).is_added(id_at(lua, 2)));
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

constexpr luaL_Reg kMethods[] = {{"__gc", free_handle<Tokenizer>},
                                 {"encode", guarded<encode>},
                                 {"decode", guarded<decode>},
                                 {"templates", guarded<templates>},
                                 {"size", guarded<size>},
                                 {"id", guarded<id>},
                                 {"token", guarded<token>},
                                 {"is_special", guarded<is_special>},
                                 {"is_added", guarded<is_added>},
                                 {"encode_between", guarded<encode_between>},
                                 {"model_lists", guarded<model_lists>},
                                 {}};

constexpr luaL_Reg kFunctions[] = {{"parse_file", guarded<parse_file>},
                                   {"new_tokenizer", guarded<new_tokenizer>},
                                   {"repair_utf8", guarded<repair_utf8>},
                                   {"describe_character", guarded<describe_character>},
                                   {}};

int open_module(lua_State* lua) {
  luaL_newmetatable(lua, kMetatable<JsonDocument>);
  lua_pushcfunction(lua, free_handle<JsonDocument>);
  lua_setfield(lua, -2, "__gc");
  luaL_newmetatable(lua, kMetatable<Tokenizer>);
  luaL_setfuncs(lua, kMethods, 0);
  lua_pushvalue(lua, -1);
  lua_setfield(lua, -2, "__index");
  lua_newtable(lua);
  luaL_setfuncs(lua, kFunctions, 0);
  lua_newtable(lua);
  for (const auto& [name, source] : {std::pair{"llama3", Pattern::kLlama3},
                                     {"qwen2", Pattern::kQwen2},
                                     {"tekken", Pattern::kTekken}}) {
    push_text(lua, source);
    lua_setfield(lua, -2, name);
  }
  lua_setfield(lua, -2, "patterns");
  return 1;
}

}  // namespace
}  // namespace lumat::tokenizer

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_text(lua_State* lua) {
  return lumat::tokenizer::open_module(lua);
}
