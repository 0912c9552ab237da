// nerv's parameter files: for lumat.load, and as the native part of nerv.ChunkFile.
#include "matrix/binding/io/file_arguments.h"
#include "matrix/io/nerv/chunk_writer.h"

namespace lumat::binding {
namespace {

void push_value(const Call& call, const io::LuaValue& value) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::is_same_v<T, io::LuaTable>) {
          luaL_checkstack(call.lua(), 3, "the metadata is nested too deeply");
          lua_newtable(call.lua());
          for (const io::LuaField& field : held) {
            push_value(call, field.key);
            push_value(call, field.value);
            lua_rawset(call.lua(), -3);
          }
        } else {
          call.push(held);
        }
      },
      value);
}

// A table from each chunk's id to its metadata.
int push_metadata(const Call& call, const io::ChunkReader& reader) {
  io::LuaTable by_id;
  for (const io::Chunk& chunk : reader.chunks()) by_id.push_back({chunk.id, chunk.metadata});
  push_value(call, std::move(by_id));
  return 1;
}

// A call holds a share of the file, since a finalizer may close it meanwhile.
template <class File>
struct Opened {
  std::string path;
  std::shared_ptr<File> file;
};
using Reading = Opened<io::ChunkReader>;
using Writing = Opened<io::ChunkWriter>;

template <class File>
int push_opened(const Call& call) {
  const std::string path = path_of(call.argument(1, "path"));
  return push_owned(call.lua(), io::at_place(path, [&] {
                      io::ChunkWriter::save_unclosed(path);
                      return Opened<File>{path, std::make_shared<File>(path)};
                    }));
}

// The result of action(file) for the file that is the first argument.
template <class File, class Action>
int with_file(const Call& call, Action action) {
  const Box<Opened<File>>* box = to_owned<Opened<File>>(call.lua(), 1);
  if (box == nullptr) fail("the file has been closed");
  const Opened<File> opened = **box;
  return io::at_place(opened.path, [&] { return action(*opened.file); });
}

// (reader): tables from each chunk's id to its metadata, and to its number.
int list_chunks(Call& call) {
  return with_file<io::ChunkReader>(call, [&](io::ChunkReader& reader) {
    std::vector<std::pair<std::string, Index>> numbers;
    for (const io::Chunk& chunk : reader.chunks())
      numbers.emplace_back(chunk.id, numbers.size() + 1);
    push_metadata(call, reader);
    return 1 + push_table(call, numbers);
  });
}

// (reader, the chunk's number, an offset in its data, dtype): a matrix, and the offset after it.
int read_chunk_matrix(Call& call) {
  return with_file<io::ChunkReader>(call, [&](io::ChunkReader& reader) {
    const Index number = call.argument(2, "number").whole(1, std::ssize(reader.chunks()));
    const io::Chunk& chunk = reader.chunks()[number - 1];
    Index position = chunk.start + call.argument(3, "offset").size();
    reader.forget_matrices();
    Matrix matrix = io::at_place(io::entry_place(chunk.id), [&] {
      return reader.read_matrix(chunk, position, call.argument(4, "dtype").dtype());
    });
    return call.push(std::move(matrix), position - chunk.start);
  });
}

// (writer, the text of the metadata, a list of matrices)
int write_chunk(Call& call) {
  return with_file<io::ChunkWriter>(call, [&](io::ChunkWriter& writer) {
    const auto matrices = read_list(call, call.argument(3, "matrices"), "matrices",
                                    [](const Argument& entry) { return entry.matrix(); });
    writer.write(call.argument(2, "metadata").text(), matrices);
    return 0;
  });
}

int commit_chunks(Call& call) {
  return with_file<io::ChunkWriter>(call, [](io::ChunkWriter& writer) {
    writer.save();
    return 0;
  });
}

int close_chunks(Call& call) {
  if (auto* reading = to_box<Reading>(call.lua(), 1)) reading->reset();
  if (auto* writing = to_box<Writing>(call.lua(), 1)) writing->reset();
  return 0;
}

constexpr Function kChunkFilesInternal[] = {
    {"open_chunks", 1, [](Call& call) { return push_opened<io::ChunkReader>(call); }},
    {"create_chunks", 1, [](Call& call) { return push_opened<io::ChunkWriter>(call); }},
    {"list_chunks", 1, list_chunks},
    {"read_chunk_matrix", 4, read_chunk_matrix},
    {"write_chunk", 3, write_chunk},
    {"commit_chunks", 1, commit_chunks},
    {"close_chunks", 1, close_chunks},
};

}  // namespace

int load_chunks(const Call& call, const std::string& path, const Destination& destination) {
  io::ChunkWriter::save_unclosed(path);
  io::ChunkReader reader(path);
  if (reader.chunks().empty()) fail("the file is empty");
  std::vector<io::NamedMatrix> entries;
  for (const io::Chunk& chunk : reader.chunks()) {
    io::at_place(io::entry_place(chunk.id), [&] {
      Index position = chunk.start;
      const Matrix matrix =
          reader.read_matrix(chunk, position, destination.dtype.value_or(DType::float32));
      if (position < chunk.end) fail("it holds more than one matrix; read it with nerv.ChunkFile");
      entries.push_back({chunk.id, destination.placed(matrix)});
    });
  }
  push_entries(call, entries);
  return 2 + push_metadata(call, reader);
}

void enter_chunk_files(lua_State* lua) {
  enter_functions(lua, Table::internal, kChunkFilesInternal);
  define_owned<Reading>(lua);
  define_owned<Writing>(lua);
}

}  // namespace lumat::binding
