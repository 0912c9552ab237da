#include "matrix/binding/io/csv_loading.h"

#include "matrix/binding/io/file_arguments.h"

namespace lumat::binding {
namespace {

char mark_of(const Argument& argument, std::span<const std::string_view> marks) {
  return marks[argument.choice(marks)][0];
}

io::Column column_of(const Argument& entry) {
  if (entry.type() == LUA_TSTRING) return std::string(entry.text());
  if (entry.type() != LUA_TNUMBER) entry.reject("a name or a number");
  return entry.whole(1, kMaxSize);
}

std::string marker_of(const Argument& entry) {
  if (entry.type() == LUA_TSTRING) return std::string(entry.text());
  if (entry.type() != LUA_TNUMBER) entry.reject("a string or a number");
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), entry.number()).ptr};
}

io::Categories read_categories(const Call& call, const Argument& table) {
  if (table.type() != LUA_TTABLE) table.reject("true, false or a table of lists of strings");
  const auto value_of = [](const Argument& entry) { return std::string(entry.text()); };
  io::Categories categories;
  lua_pushnil(call.lua());
  while (lua_next(call.lua(), table.position()) != 0) {
    const char* const list = "a list in categories";
    std::vector<std::string> values = read_list(call, call.top(list), list, value_of);
    lua_pop(call.lua(), 1);
    categories[column_of(call.top("a key of categories"))] = std::move(values);
  }
  return categories;
}

void push_categories(const Call& call, const io::Categories& categories) {
  lua_createtable(call.lua(), 0, static_cast<int>(categories.size()));
  for (const auto& [column, values] : categories) {
    std::visit([&](const auto& key) { call.push(key); }, column);
    push_list(call, values);
    lua_rawset(call.lua(), -3);
  }
}

}  // namespace

io::CsvOptions csv_options(const Call& call, const Options& options) {
  static constexpr std::array<std::string_view, 6> kDelimiters{",", ";", "\t", " ", "|", ":"};
  static constexpr std::array<std::string_view, 2> kDecimals{".", ","};
  io::CsvOptions csv;
  if (options["columns"].given())
    csv.columns = read_list(call, options["columns"], "columns", column_of);
  if (options["header"].given()) csv.header = options["header"].boolean();
  if (options["delimiter"].given()) csv.delimiter = mark_of(options["delimiter"], kDelimiters);
  if (options["decimal"].given()) csv.decimal = mark_of(options["decimal"], kDecimals);
  if (options["skip"].given()) csv.skip = options["skip"].size();
  if (options["max_rows"].given()) csv.max_rows = options["max_rows"].size();
  if (options["keep_empty_rows"].given())
    csv.keep_empty_rows = options["keep_empty_rows"].boolean();
  if (options["missing"].given())
    csv.missing = read_list(call, options["missing"], "missing", marker_of);
  if (const Argument categories = options["categories"]; categories.type() == LUA_TBOOLEAN) {
    csv.finds_categories = categories.boolean();
  } else if (categories.given()) {
    csv.categories = read_categories(call, categories);
  }
  return csv;
}

int load_table(const Call& call, const std::string& path, const io::CsvOptions& options,
               io::WantedDType dtype, Device& device) {
  const io::CsvTable table = io::load_csv(path, options, dtype);
  call.push(ops::to(table.matrix, {table.matrix.dtype(), &device}));
  table.names ? push_list(call, *table.names) : lua_pushnil(call.lua());
  if (!options.has_categories()) return 2;
  push_categories(call, table.categories);
  return 3;
}

}  // namespace lumat::binding
