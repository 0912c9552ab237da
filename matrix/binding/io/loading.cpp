// lumat.load, lumat.each, lumat.load_stats and lumat.set_decoded_limit.
#include <set>

#include "matrix/binding/io/csv_loading.h"
#include "matrix/binding/io/file_arguments.h"
#include "matrix/io/htk/htk.h"
#include "matrix/io/idx/idx.h"
#include "matrix/io/image/image.h"
#include "matrix/io/kaldi/archive.h"
#include "matrix/io/numpy/npy.h"
#include "matrix/io/stats/stats_file.h"

namespace lumat::binding {
namespace {

using io::Format;

struct Request : Destination, io::Specifier {
  Request(const std::string& name, const Options& options)
      : Destination(options),
        Specifier(io::parse_specifier(name, chosen_format(options), io::Access::load)) {}

  io::KaldiReader open_archive() const { return {*this, dtype, device}; }
};

int load_archive(const Call& call, const Request& request) {
  io::KaldiReader reader = request.open_archive();
  std::vector<io::NamedMatrix> entries;
  std::set<std::string> names;
  while (auto entry = with_own_retry(call, [&] { return reader.next(); })) {
    if (!names.insert(entry->name).second) {
      fail("the name ", io::excerpt(entry->name), " occurs twice; lumat.each gives every entry");
    }
    entries.push_back(*std::move(entry));
  }
  return push_entries(call, entries);
}

int load_image(const Call& call, const Request& request) {
  const io::Image image = io::load_image(request.path, request.dtype);
  call.push(request.placed(image.pixels));
  push_list(call, std::vector{image.height, image.width});
  return 2;
}

int load_htk(const Call& call, const Request& request) {
  const io::HtkFeatures features = io::load_htk(request.path, request.dtype);
  call.push(request.placed(features.frames));
  push_table(call, io::Metadata{{"kind", features.kind}});
  call.push(features.period);
  lua_setfield(call.lua(), -2, "period");
  return 2;
}

int load(Call& call) {
  const std::string path = path_of(call.argument(1, "path"));
  const Options options(call.argument(2, "opts"),
                        {"dtype", "device", "format", "columns", "header", "delimiter", "decimal",
                         "skip", "max_rows", "keep_empty_rows", "missing", "categories", "map"});
  const Request request(path, options);
  check_options_apply(options, request.format, &io::FormatTraits::load_options);
  const io::CsvOptions csv = csv_options(call, options);
  return io::at_place(request.place, [&] {
    switch (request.format) {
      case Format::npy: return call.push(request.placed(io::load_npy(request.path, request.dtype)));
      case Format::idx: return call.push(request.placed(io::load_idx(request.path, request.dtype)));
      case Format::safetensors:
      case Format::sharded:
      case Format::gguf:
      case Format::npz: return load_tensors(call, request.path, request.format, options);
      case Format::ark:
      case Format::scp: return load_archive(call, request);
      case Format::kaldi:
        return call.push(request.placed(io::load_kaldi_object(request.path, request.dtype)));
      case Format::htk: return load_htk(call, request);
      case Format::nerv: return load_chunks(call, request.path, request);
      case Format::png:
      case Format::jpeg: return load_image(call, request);
      case Format::csv:
      case Format::tsv:
      case Format::txt: return load_table(call, path, csv, request.dtype, request.device);
    }
    __builtin_unreachable();
  });
}

// Empty once the archive has ended, which closes its files.
using ReaderBox = Box<io::KaldiReader>;

ReaderBox& reader_at(lua_State* lua, int position) {
  return *static_cast<ReaderBox*>(lua_touserdata(lua, position));
}

int close_reader(lua_State* lua) {
  reader_at(lua, 1).reset();
  return 0;
}

ReaderBox& push_reader_box(lua_State* lua) {
  auto* box = new (lua_newuserdata(lua, sizeof(ReaderBox))) ReaderBox;
  lua_createtable(lua, 0, 1);
  lua_pushcfunction(lua, close_reader);
  lua_setfield(lua, -2, "__gc");
  lua_setmetatable(lua, -2);
  return *box;
}

int next_entry(Call& call) {
  ReaderBox& reader = reader_at(call.lua(), Call::kept_position());
  if (!reader) return 0;
  reader->forget_entries();
  const auto entry = io::at_place(reader->place(), [&] { return reader->next(); });
  if (entry) return call.push(entry->name, entry->matrix);
  reader.reset();
  return 0;
}

int each(Call& call) {
  static constexpr Function kNextEntry{"each", Function::kAnyCount, next_entry};
  const std::string path = path_of(call.argument(1, "path"));
  const Request request(path, Options(call.argument(2, "opts"), {"dtype", "device", "format"}));
  ReaderBox& reader = push_reader_box(call.lua());
  io::at_place(request.place, [&] {
    if (request.format != Format::ark && request.format != Format::scp) {
      fail(R"(only Kaldi's tables can be iterated; if it is one, give opts.format = "ark")");
    }
    reader.emplace(request.open_archive());
  });
  return call.push_closure(kNextEntry);
}

int load_stats(Call& call) {
  const io::SavedStats saved = io::load_stats(path_of(call.argument(1, "path")));
  const auto* single = std::get_if<ops::Stats>(&saved);
  return single != nullptr ? call.push(*single)
                           : push_table(call, std::get<io::StatsByName>(saved));
}

int set_decoded_limit(Call& call) {
  const Argument bytes = call.argument(1, "bytes");
  io::set_decoded_limit(bytes.given() ? std::optional(bytes.size()) : std::nullopt);
  return 0;
}

constexpr Function kLoading[] = {
    {"load", 2, load}, {"load_stats", 1, load_stats}, {"set_decoded_limit", 1, set_decoded_limit}};
constexpr Function kEach{"each", 2, each};

}  // namespace

void enter_loading(lua_State* lua) {
  enter_functions(lua, Table::module, kLoading);
  enter_function(lua, Table::internal, kEach);
  enter_chunk_files(lua);
  enter_tensor_files(lua);
}

}  // namespace lumat::binding
