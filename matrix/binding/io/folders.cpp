// What Lua's own library lacks for reading and writing a model's folder.
#include <sys/file.h>

#include <filesystem>

#include "matrix/binding/io/file_arguments.h"
#include "matrix/io/output_file.h"

namespace lumat::binding {
namespace {

// Calls action(path, error) for the first argument, and puts that path in front of any error.
template <class Action>
int act_on_path(const Call& call, Action action) {
  const std::string path = path_of(call.argument(1, "path"));
  io::at_place(path, [&] {
    std::error_code error;
    action(path, error);
    if (error) fail(error.message());
  });
  return 0;
}

// make_folders(path, is_private) also makes those that lead to it.
int make_folders(Call& call) {
  const bool is_private = call.argument(2, "is_private").boolean();
  return act_on_path(call, [&](const std::string& path, std::error_code& error) {
    std::filesystem::create_directories(path, error);
    if (!error && is_private) chmod(path.c_str(), S_IRWXU);  // some file systems have no modes
  });
}

// list_folder(path) returns a list of the names in it.
int list_folder(Call& call) {
  lua_newtable(call.lua());
  act_on_path(call, [&](const std::string& path, std::error_code& error) {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      call.push(entry.path().filename().string());
      lua_rawseti(call.lua(), -2, ++count);
    }
  });
  return 1;
}

int remove_all(Call& call) {
  return act_on_path(call, [](const std::string& path, std::error_code& error) {
    std::filesystem::remove_all(path, error);
  });
}

int write_file(Call& call) {
  return act_on_path(call, [&](const std::string& path, std::error_code& /*error*/) {
    io::OutputFile file(path);
    file.write(call.argument(2, "text").text());
    file.commit();
  });
}

// prepare_replacing(old, new) fails if the old file may not be changed, and otherwise gives its
// permissions to the new one.
int prepare_replacing(Call& call) {
  const std::string replacement = path_of(call.argument(2, "new"));
  return act_on_path(call, [&](const std::string& path, std::error_code& /*error*/) {
    struct stat old {};
    if (stat(path.c_str(), &old) != 0) return;
    if (!S_ISREG(old.st_mode)) fail("not a regular file, so it cannot be replaced");
    io::check_errno(access(path.c_str(), W_OK) == 0);
    chmod(replacement.c_str(), old.st_mode & ACCESSPERMS);
  });
}

// with_lock(folder, is_exclusive, f) waits for the lock, and returns what pcall(f) would. Where the
// system gives no lock, f runs without.
int with_lock(Call& call) {
  const io::Descriptor folder(path_of(call.argument(1, "folder")), O_RDONLY | O_DIRECTORY);
  const int kind = call.argument(2, "is_exclusive").boolean() ? LOCK_EX : LOCK_SH;
  while (flock(folder.number(), kind) != 0 && errno == EINTR) continue;
  lua_settop(call.lua(), 3);
  const int status = lua_pcall(call.lua(), 0, 1, 0);
  flock(folder.number(), LOCK_UN);  // a child that was forked meanwhile would keep it
  call.push(status == 0);
  lua_insert(call.lua(), -2);
  return 2;
}

constexpr Function kFolderInternal[] = {{"make_folders", 2, make_folders},
                                        {"list_folder", 1, list_folder},
                                        {"remove_all", 1, remove_all},
                                        {"write_file", 2, write_file},
                                        {"prepare_replacing", 2, prepare_replacing},
                                        {"with_lock", 3, with_lock}};

}  // namespace

void enter_folders(lua_State* lua) { enter_functions(lua, Table::internal, kFolderInternal); }

}  // namespace lumat::binding
