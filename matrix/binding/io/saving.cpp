// lumat.save, stats:save and lumat.save_stats.
#include "matrix/binding/io/file_arguments.h"
#include "matrix/binding/io/gguf_metadata.h"
#include "matrix/binding/quantized/quantized.h"
#include "matrix/io/csv/csv.h"
#include "matrix/io/gguf/gguf.h"
#include "matrix/io/htk/htk.h"
#include "matrix/io/kaldi/archive.h"
#include "matrix/io/numpy/npy.h"
#include "matrix/io/numpy/npz.h"
#include "matrix/io/safetensors/safetensors.h"
#include "matrix/io/stats/stats_file.h"

namespace lumat::binding {
namespace {

using io::Format;

std::string text_of(const Argument& argument) { return std::string(argument.text()); }

io::ColumnNames names_of(const Call& call, const Options& options) {
  if (!options["names"].given()) return std::nullopt;
  return read_list(call, options["names"], "names", text_of);
}

// The value's names, each with read(entry), in the order of opts.names or else sorted.
template <class Entry, class Read>
std::vector<Entry> entries_of(const Call& call, const Options& options, Read read) {
  auto values = read_map(call, call.argument(2, "value"), "value", read);
  std::vector<Entry> entries;
  const io::ColumnNames names = names_of(call, options);
  if (!names) {
    for (const auto& [name, value] : values) entries.push_back({name, value});
    return entries;
  }
  for (const std::string& name : *names) {
    const auto node = values.extract(name);
    if (node.empty()) fail("names has ", io::excerpt(name), " twice, or value does not have it");
    entries.push_back({name, node.mapped()});
  }
  if (!values.empty()) fail("names lacks ", io::excerpt(values.begin()->first));
  return entries;
}

std::vector<io::NamedMatrix> entries_of(const Call& call, const Options& options) {
  return entries_of<io::NamedMatrix>(call, options, [](const Argument& entry) {
    if (entry.type() == LUA_TTABLE) entry.reject("a matrix (only GGUF holds quantized weights)");
    return entry.matrix();
  });
}

io::Dimensions dimensions_of(const Call& call, const Options& options) {
  if (!options["shapes"].given()) return {};
  return read_map(call, options["shapes"], "shapes", [&](const Argument& shape) {
    return read_list(call, shape, "a shape", [](const Argument& size) { return size.size(); });
  });
}

bool is_set(const Argument& flag) { return flag.given() && flag.boolean(); }

void save_safetensors(const Call& call, const std::string& path, const Options& options) {
  io::Tensors tensors{entries_of(call, options)};
  if (options["metadata"].given()) {
    tensors.metadata = read_map(call, options["metadata"], "metadata", text_of);
  }
  io::save_safetensors(path, tensors, dimensions_of(call, options));
}

void save_gguf(const Call& call, const std::string& path, const Options& options) {
  const auto tensor_of = [&](const Argument& entry) -> io::Tensor {
    if (entry.is_matrix()) return entry.matrix();
    return read_quantized(call, entry);
  };
  const auto tensors = entries_of<io::NamedTensors::value_type>(call, options, tensor_of);
  io::save_gguf(path, tensors, read_gguf_metadata(call, options["metadata"], options["types"]),
                dimensions_of(call, options));
}

void save_npz(const Call& call, const std::string& path, const Options& options) {
  const std::vector<io::NamedMatrix> entries = entries_of(call, options);
  io::save_npz(path, entries, dimensions_of(call, options), is_set(options["compress"]));
}

void write_iterated(const Call& call, io::KaldiWriter& writer) {
  lua_State* lua = call.lua();
  for (;; lua_pop(lua, 2)) {
    lua_pushvalue(lua, 2);
    lua_call(lua, 0, 2);
    const Argument name(lua, call.session(), lua_gettop(lua) - 1, "the iterator's first result");
    if (!name.given()) return;
    const io::NamedMatrix entry{text_of(name), call.top("the iterator's second result").matrix()};
    with_own_retry(call, [&] { writer.write(entry); });
  }
}

io::KaldiStyle style_of(const io::Specifier& file, const Options& options) {
  const bool is_text = is_set(options["text"]);
  if (is_text && file.is_text == false) fail("the prefix asks for binary, and opts.text for text");
  return {file.is_text.value_or(is_text), is_set(options["vectors"])};
}

void save_archive(const Call& call, const io::Specifier& file, const Options& options) {
  const bool is_iterator = call.argument(2, "value").type() == LUA_TFUNCTION;
  if (is_iterator && options["names"].given()) fail("the option names is not for an iterator");
  std::optional<std::string> index_path = file.index_path;
  if (options["scp"].given()) {
    if (index_path) fail("the prefix and opts.scp each name an index");
    index_path = path_of(options["scp"]);
  }

  io::KaldiWriter writer(file.path, index_path, style_of(file, options));
  if (is_iterator) {
    write_iterated(call, writer);
  } else {
    for (const io::NamedMatrix& entry : entries_of(call, options)) {
      with_own_retry(call, [&] { writer.write(entry); });
    }
  }
  writer.commit();
}

void save_htk(const std::string& path, const Matrix& frames, const Options& options) {
  io::HtkFeatures features{frames};
  if (options["kind"].given()) features.kind = text_of(options["kind"]);
  features.period = options["period"].number_or(features.period);
  io::save_htk(path, features);
}

int save(Call& call) {
  const std::string name = path_of(call.argument(1, "path"));
  const Argument value = call.argument(2, "value");
  const Options options(call.argument(3, "opts"),
                        {"format", "names", "metadata", "shapes", "text", "vectors", "scp",
                         "compress", "kind", "period", "types"});
  const io::Specifier file = io::parse_specifier(name, chosen_format(options), io::Access::save);
  const std::string& path = file.path;
  check_options_apply(options, file.format, &io::FormatTraits::save_options);
  const auto save_table = [&](char delimiter) {
    io::save_csv(path, {value.matrix(), names_of(call, options)}, delimiter);
  };
  io::at_place(file.place, [&] {
    switch (file.format) {
      case Format::npy: return io::save_npy(path, value.matrix());
      case Format::safetensors: return save_safetensors(call, path, options);
      case Format::gguf: return save_gguf(call, path, options);
      case Format::npz: return save_npz(call, path, options);
      case Format::csv: return save_table(',');
      case Format::tsv: return save_table('\t');
      case Format::txt: return save_table(' ');
      case Format::ark: return save_archive(call, file, options);
      case Format::kaldi:
        return io::save_kaldi_object(path, value.matrix(), style_of(file, options));
      case Format::htk: return save_htk(path, value.matrix(), options);
      case Format::nerv: fail("each chunk needs a type, so write it with lumat.nerv's ChunkFile");
      case Format::scp: fail("an .scp holds no data; save an .ark, with this path as opts.scp");
      case Format::sharded: fail("shards can only be loaded; save one .safetensors file instead");
      case Format::idx: fail("IDX files can only be loaded; save an .npy instead");
      case Format::png:
      case Format::jpeg: fail("pictures can only be loaded; save an .npy instead");
    }
  });
  return 0;
}

int save_own_stats(Call& call) {
  const ops::Stats& stats = call.argument(1, "self").stats();
  io::save_stats(path_of(call.argument(2, "path")), stats);
  return 0;
}

int save_stats(Call& call) {
  const std::string path = path_of(call.argument(1, "path"));
  const Argument value = call.argument(2, "value");
  const auto stats_of = [](const Argument& entry) { return entry.stats(); };
  if (value.type() == LUA_TTABLE) {
    io::save_stats(path, read_map(call, value, "value", stats_of));
  } else {
    io::save_stats(path, stats_of(value));
  }
  return 0;
}

constexpr Function kSaving[] = {{"save", 3, save}, {"save_stats", 2, save_stats}};
constexpr Function kSaveOwnStats{"save", 2, save_own_stats};

}  // namespace

void enter_saving(lua_State* lua) {
  enter_functions(lua, Table::module, kSaving);
  enter_function(lua, Table::stats_methods, kSaveOwnStats);
  enter_folders(lua);
}

}  // namespace lumat::binding
