// require "lumat.native_serve", for lua/lumat/serve/, whose native.lua describes each function.
#include <dlfcn.h>

#include <filesystem>

#include "json/lua_values.h"
#include "matrix/binding/userdata.h"
#include "serve/thread.h"

namespace lumat::serve {
namespace {

using namespace binding;
using SharedJob = std::shared_ptr<Job>;
using SharedThread = std::shared_ptr<Thread>;

template <class T>
T& object_at(lua_State* lua, int position = 1) {
  Box<T>* box = to_owned<T>(lua, position);
  if (box == nullptr) fail("the worker's handle has been closed");
  return **box;
}

// Besides these methods it has `close`, which does at once what the collector would do.
template <class T>
void define_type(lua_State* lua, std::initializer_list<luaL_Reg> methods) {
  define_owned<T>(lua);
  lua_pushlightuserdata(lua, &Userdata<T>::mark);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_newtable(lua);
  for (const luaL_Reg& method : methods) {
    lua_pushcfunction(lua, method.func);
    lua_setfield(lua, -2, method.name);
  }
  lua_getfield(lua, -2, "__gc");
  lua_setfield(lua, -2, "close");
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 1);
}

// Once a host has dropped its handle, nobody can read the results, so the work is given up.
template <class T, class GiveUp>
int push_handle(lua_State* lua, const std::shared_ptr<T>& object, GiveUp give_up) {
  std::shared_ptr<T> handle(object.get(), [object, give_up](T*) { give_up(*object); });
  return push_owned(lua, std::move(handle));
}

Job& job_at(lua_State* lua) { return *object_at<SharedJob>(lua); }

std::string string_at(lua_State* lua, int position) { return std::string(text_at(lua, position)); }

int push_boolean(lua_State* lua, bool value) {
  lua_pushboolean(lua, value);
  return 1;
}

int push_integer(lua_State* lua, lua_Integer value) {
  lua_pushinteger(lua, value);
  return 1;
}

// What a worker's thread calls.

Queue& own_queue(lua_State* lua) {
  return *static_cast<Queue*>(lua_touserdata(lua, lua_upvalueindex(1)));
}

int is_closed(lua_State* lua) { return push_boolean(lua, own_queue(lua).is_closed()); }

int await_jobs(lua_State* lua) {
  own_queue(lua).await_jobs();
  return 0;
}

int take_new_jobs(lua_State* lua) {
  lua_newtable(lua);
  for (int count = 0; const auto& job : own_queue(lua).take_new_jobs()) {
    push_owned(lua, job, 0);
    lua_rawseti(lua, -2, ++count);
  }
  return 1;
}

int take_request(lua_State* lua) { return push_text(lua, job_at(lua).take_request()); }
int is_wanted(lua_State* lua) { return push_boolean(lua, job_at(lua).is_wanted()); }

int send_piece(lua_State* lua) {
  job_at(lua).send(string_at(lua, 2));
  return 0;
}

template <Outcome::Kind kKind>
int end_job(lua_State* lua) {
  job_at(lua).end({kKind, string_at(lua, 2)});
  return 0;
}

struct Script {
  std::string source;
  std::string argument;
  Queue* queue = nullptr;
};

int call_script(lua_State* lua) {
  const auto& script = *static_cast<const Script*>(lua_touserdata(lua, 1));
  luaL_openlibs(lua);
  define_type<SharedJob>(lua, {{"take_request", guarded<take_request>},
                               {"is_wanted", guarded<is_wanted>},
                               {"send", guarded<send_piece>},
                               {"finish", guarded<end_job<Outcome::Kind::finished>>},
                               {"fail", guarded<end_job<Outcome::Kind::failed>>}});
  if (luaL_loadstring(lua, script.source.c_str()) != 0) return lua_error(lua);
  constexpr luaL_Reg kQueueFunctions[] = {{"is_closed", is_closed},
                                          {"await_jobs", await_jobs},
                                          {"take_new_jobs", guarded<take_new_jobs>},
                                          {}};
  lua_newtable(lua);
  lua_pushlightuserdata(lua, script.queue);
  luaL_setfuncs(lua, kQueueFunctions, 1);
  push_text(lua, script.argument);
  lua_call(lua, 2, 0);
  return 0;
}

void run_in_new_state(Script script) {
  const std::unique_ptr<lua_State, decltype(&lua_close)> lua(luaL_newstate(), lua_close);
  if (!lua) fail("not enough memory");
  if (lua_cpcall(lua.get(), call_script, &script) == 0) return;
  const char* problem = lua_tostring(lua.get(), -1);
  fail(problem != nullptr ? problem : "the worker has failed");
}

// What a host calls.

int start(lua_State* lua) {
  const auto work = [source = string_at(lua, 1), argument = string_at(lua, 2)](Queue& queue) {
    run_in_new_state({source, argument, &queue});
  };
  const auto capacity = static_cast<std::size_t>(std::min(luaL_checknumber(lua, 3), 1e9));
  return push_handle(lua, Thread::start(capacity, work), [](Thread& thread) { thread.stop(); });
}

Thread& thread_at(lua_State* lua) { return *object_at<SharedThread>(lua); }

int is_left_in_parent(lua_State* lua) {
  return push_boolean(lua, thread_at(lua).is_left_in_parent());
}

int count_unfinished(lua_State* lua) {
  return push_integer(lua, static_cast<lua_Integer>(thread_at(lua).queue().count_unfinished()));
}

int submit(lua_State* lua) {
  const SharedJob job = thread_at(lua).queue().submit(string_at(lua, 2));
  if (!job) return 0;
  return push_handle(lua, job, [](Job& dropped) { dropped.end({Outcome::Kind::cancelled}); });
}

int cancel(lua_State* lua) {
  job_at(lua).end({Outcome::Kind::cancelled});
  return 0;
}

int take_news(lua_State* lua) {
  constexpr std::array kNames{"finished", "failed", "cancelled", "abandoned", "closed", "forked"};
  const Job::News news = job_at(lua).take_news();
  luaL_checktype(lua, 2, LUA_TTABLE);
  for (int count = static_cast<int>(lua_objlen(lua, 2)); const std::string& piece : news.pieces) {
    push_text(lua, piece);
    lua_rawseti(lua, 2, ++count);
  }
  if (!news.outcome) return 0;
  push_text(lua, kNames.at(static_cast<std::size_t>(news.outcome->kind)));
  return 1 + push_text(lua, news.outcome->bytes);
}

int open_socket(lua_State* lua) {
  auto [jobs_end, waiters_end] = socket_pair();
  job_at(lua).add_waiter({std::move(jobs_end), -1});
  return push_owned(lua, std::move(waiters_end), 0);
}

int accept_waiter(lua_State* lua) {
  const int client = luaL_optint(lua, 3, -1);
  job_at(lua).add_waiter({object_at<Listener>(lua, 2).accept_latest(), client});
  return 0;
}

int socket_number(lua_State* lua) { return push_integer(lua, object_at<Descriptor>(lua).number()); }

int await_socket(lua_State* lua) {
  await_news(object_at<Descriptor>(lua), luaL_checkint(lua, 2));
  return 0;
}

int open_listener(lua_State* lua) {
  push_owned(lua, Listener(), 0);
  return 1 + push_text(lua, object_at<Listener>(lua, -1).path());
}

int is_yieldable(lua_State* lua) { return push_boolean(lua, lua_isyieldable(lua) != 0); }

int absolute(lua_State* lua) {
  return push_text(lua, std::filesystem::absolute(text_at(lua, 1)).native());
}

// The one that has lumat/native_serve.so.
std::string modules_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(modules_folder), &library);
  return std::filesystem::path(library.dli_fname).parent_path().parent_path();
}

int open_module(lua_State* lua) {
  define_type<SharedThread>(lua, {{"is_left_in_parent", guarded<is_left_in_parent>},
                                  {"count_unfinished", guarded<count_unfinished>},
                                  {"submit", guarded<submit>}});
  define_type<SharedJob>(lua, {{"cancel", guarded<cancel>},
                               {"take_news", guarded<take_news>},
                               {"open_socket", guarded<open_socket>},
                               {"accept_waiter", guarded<accept_waiter>}});
  define_type<Descriptor>(lua,
                          {{"number", guarded<socket_number>}, {"await", guarded<await_socket>}});
  define_type<Listener>(lua, {});
  constexpr luaL_Reg kFunctions[] = {{"start", guarded<start>},
                                     {"open_listener", guarded<open_listener>},
                                     {"is_yieldable", is_yieldable},
                                     {"absolute", guarded<absolute>},
                                     {}};
  lua_newtable(lua);
  luaL_setfuncs(lua, kFunctions, 0);
  push_text(lua, modules_folder());
  lua_setfield(lua, -2, "folder");
  return 1;
}

}  // namespace
}  // namespace lumat::serve

extern "C" __attribute__((visibility("default"))) int luaopen_lumat_native_serve(lua_State* lua) {
  return lumat::serve::open_module(lua);
}
