#include "matrix/binding/csv_loading.h"

#include "matrix/binding/file_arguments.h"

namespace lumat::binding {
namespace {

char mark_of(const Argument& argument, std::span<const std::string_view> marks) {
  return marks[argument.choice(marks)][0];
}

}  // namespace

io::CsvOptions csv_options(const Call& call, const Options& options) {
  static constexpr std::array<std::string_view, 6> kDelimiters{",", ";", "\t", " ", "|", ":"};
  static constexpr std::array<std::string_view, 2> kDecimals{".", ","};
  const auto column = [](const Argument& entry) -> io::CsvOptions::Column {
    if (entry.type() == LUA_TSTRING) return std::string(entry.text());
    if (entry.type() != LUA_TNUMBER) entry.reject("a name or a number");
    return entry.whole(1, kMaxSize);
  };
  io::CsvOptions csv;
  if (options["columns"].given())
    csv.columns = read_list(call, options["columns"], "columns", column);
  if (options["header"].given()) csv.header = options["header"].boolean();
  if (options["delimiter"].given()) csv.delimiter = mark_of(options["delimiter"], kDelimiters);
  if (options["decimal"].given()) csv.decimal = mark_of(options["decimal"], kDecimals);
  if (options["skip"].given()) csv.skip = options["skip"].size();
  return csv;
}

int load_table(const Call& call, const std::string& path, const io::CsvOptions& options,
               io::WantedDType dtype, Device& device) {
  const io::CsvTable table = io::load_csv(path, options, dtype);
  call.push(ops::to(table.matrix, {table.matrix.dtype(), &device}));
  table.names ? push_list(call, *table.names) : lua_pushnil(call.lua());
  return 2;
}

}  // namespace lumat::binding
