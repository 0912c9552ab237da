// lumat.open, and the methods of the file that it returns.
#include "matrix/binding/io/file_arguments.h"
#include "matrix/io/descriptor.h"
#include "matrix/io/tensor_file.h"

namespace lumat::binding {
namespace {

struct OpenFile {
  std::string path;
  // Null once it is closed. A call holds a share, since a finalizer may close the file meanwhile.
  std::shared_ptr<io::TensorFile> tensors;
};

OpenFile& self_of(const Call& call) {
  const Argument self = call.argument(1, "self (call methods with a colon)");
  Box<OpenFile>* box = self.box<OpenFile>();
  if (box == nullptr || !*box) self.reject("a file from lumat.open");
  return **box;
}

// The result of action(tensors), with the path in front of its errors.
template <class Action>
auto with_tensors(const Call& call, Action action) {
  const OpenFile file = self_of(call);
  return io::at_place(file.path, [&] {
    if (!file.tensors) fail("the file has been closed");
    return action(*file.tensors);
  });
}

std::string name_of(const Call& call) { return std::string(call.argument(2, "name").text()); }

io::TensorType type_of(const Call& call) {
  return with_tensors(call, [&](io::TensorFile& file) { return file.type(name_of(call)); });
}

int open(Call& call) {
  const std::string path = path_of(call.argument(1, "path"));
  const Options options(call.argument(2, "opts"), {"format"});
  const std::optional<io::Format> chosen = chosen_format(options);
  OpenFile file{path, io::at_place(path, [&] {
                  return io::open_tensor_file(path, chosen ? *chosen : io::format_to_open(path));
                })};
  std::size_t bytes = 512 * file.tensors->names().size() + 2 * io::kFileBufferBytes;
  for (const auto& [key, value] : file.tensors->metadata()) bytes += key.size() + value.size();
  return push_owned(call.lua(), std::move(file), static_cast<int>(bytes >> 10));
}

int names(Call& call) {
  with_tensors(call, [&](io::TensorFile& file) { push_list(call, file.names()); });
  return 1;
}

int metadata(Call& call) {
  return with_tensors(call,
                      [&](io::TensorFile& file) { return push_table(call, file.metadata()); });
}

int shape(Call& call) {
  push_list(call, type_of(call).dimensions);
  return 1;
}

int dtype(Call& call) { return call.push(io::name_of(type_of(call).stored)); }

int read(Call& call) {
  const Options options(call.argument(3, "opts"), {"dtype", "device"});
  const Destination destination(options);
  return call.push(with_tensors(call, [&](io::TensorFile& file) {
    return destination.placed(file.read(name_of(call), destination.dtype));
  }));
}

int close(Call& call) {
  self_of(call).tensors.reset();
  return 0;
}

constexpr Function kOpen{"open", 2, open};
constexpr Function kFileMethods[] = {{"names", 1, names}, {"metadata", 1, metadata},
                                     {"shape", 2, shape}, {"dtype", 2, dtype},
                                     {"read", 3, read},   {"close", 1, close}};

}  // namespace

void enter_tensor_files(lua_State* lua) {
  enter_function(lua, Table::module, kOpen);
  define_owned<OpenFile>(lua);
  lua_pushlightuserdata(lua, &Userdata<OpenFile>::mark);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_newtable(lua);
  enter_functions(lua, static_cast<Table>(lua_gettop(lua)), kFileMethods);
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 1);
}

}  // namespace lumat::binding
