// lumat.open, the methods of the file that it returns, and lumat.load for such files.
#include "matrix/binding/io/file_arguments.h"
#include "matrix/binding/io/gguf_metadata.h"
#include "matrix/io/gguf/gguf.h"

namespace lumat::binding {
namespace {

// The options dtype, device and map.
struct TensorReading : Destination {
  explicit TensorReading(const Options& options) : Destination(options) {
    if (options["map"].given()) map = options["map"].boolean();
  }

  int push_tensor(const Call& call, io::TensorFile& file, const std::string& name) const {
    const io::Tensor tensor = file.read(name, {dtype, map});
    const auto* weight = std::get_if<ops::QuantizedMatrix>(&tensor);
    if (weight == nullptr) return call.push(placed(std::get<Matrix>(tensor)));
    lua_State* lua = call.lua();
    lua_getglobal(lua, "require");
    call.push("lumat.quantized");
    lua_call(lua, 1, 1);
    lua_getfield(lua, -1, "from_words");
    lua_remove(lua, -2);
    lua_call(lua, call.push(placed(weight->words), weight->cols, traits(weight->format).name), 1);
    return 1;
  }

  std::optional<bool> map;
};

int push_file_metadata(const Call& call, const io::TensorFile& file,
                       std::span<const std::string> packed_keys = {}) {
  const auto* gguf = dynamic_cast<const io::GgufFile*>(&file);
  return gguf != nullptr ? push_gguf_metadata(call, gguf->typed_metadata(), packed_keys)
                         : push_table(call, file.metadata());
}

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

io::TensorInfo info_of(const Call& call) {
  return with_tensors(call, [&](io::TensorFile& file) { return file.info(name_of(call)); });
}

int open(Call& call) {
  const std::string path = path_of(call.argument(1, "path"));
  const Options options(call.argument(2, "opts"), {"format"});
  const std::optional<io::Format> chosen = chosen_format(options);
  OpenFile file{path, io::at_place(path, [&] {
                  return io::open_tensor_file(path, chosen ? *chosen : io::format_to_open(path));
                })};
  const Index bytes = file.tensors->held_bytes();
  return push_owned(call.lua(), std::move(file), static_cast<int>(bytes >> 10));
}

int names(Call& call) {
  with_tensors(call, [&](io::TensorFile& file) { push_list(call, file.names()); });
  return 1;
}

int metadata(Call& call) {
  return with_tensors(call, [&](io::TensorFile& file) { return push_file_metadata(call, file); });
}

// packed_metadata(file, keys): see push_gguf_metadata.
int packed_metadata(Call& call) {
  const auto keys = read_list(call, call.argument(2, "keys"), "keys",
                              [](const Argument& key) { return std::string(key.text()); });
  return with_tensors(call,
                      [&](io::TensorFile& file) { return push_file_metadata(call, file, keys); });
}

int shape(Call& call) {
  push_list(call, info_of(call).dimensions);
  return 1;
}

int dtype(Call& call) { return call.push(info_of(call).type_name); }

int read(Call& call) {
  const TensorReading reading(Options(call.argument(3, "opts"), {"dtype", "device", "map"}));
  return with_tensors(
      call, [&](io::TensorFile& file) { return reading.push_tensor(call, file, name_of(call)); });
}

int close(Call& call) {
  self_of(call).tensors.reset();
  return 0;
}

constexpr Function kOpen{"open", 2, open};
constexpr Function kPackedMetadata{"packed_metadata", 2, packed_metadata};
constexpr Function kFileMethods[] = {{"names", 1, names}, {"metadata", 1, metadata},
                                     {"shape", 2, shape}, {"dtype", 2, dtype},
                                     {"read", 3, read},   {"close", 1, close}};

}  // namespace

int load_tensors(const Call& call, const std::string& path, io::Format format,
                 const Options& options) {
  const TensorReading reading(options);
  const std::unique_ptr<io::TensorFile> file = io::open_tensor_file(path, format);
  file->check_all_readable(reading.dtype);
  lua_createtable(call.lua(), 0, static_cast<int>(file->names().size()));
  for (const std::string& name : file->names()) {
    call.push(name);
    reading.push_tensor(call, *file, name);
    lua_rawset(call.lua(), -3);
  }
  push_list(call, file->names());
  return 2 + push_file_metadata(call, *file);
}

void enter_tensor_files(lua_State* lua) {
  enter_function(lua, Table::module, kOpen);
  enter_function(lua, Table::internal, kPackedMetadata);
  define_owned<OpenFile>(lua);
  lua_pushlightuserdata(lua, &Userdata<OpenFile>::mark);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  lua_newtable(lua);
  enter_functions(lua, static_cast<Table>(lua_gettop(lua)), kFileMethods);
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 1);
}

}  // namespace lumat::binding
