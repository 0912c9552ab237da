#include "matrix/io/csv/columns.h"

#include <numeric>

namespace lumat::io {
namespace {

std::string lowercase(std::string_view name) {
  std::string lower(trimmed(name));
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

Index column_named(const std::string& name, const ColumnNames& names, const NameIndex& index) {
  if (!names) fail("there is no header to find the column ", excerpt(name), " in");
  const Index column = index.find(name);
  if (column == NameIndex::kSeveral) {
    fail("several columns are named ", excerpt(name), "; select by number");
  }
  if (column == NameIndex::kNone) {
    std::string all;
    for (const std::string& other : *names) all += join(all.empty() ? "" : ", ", other);
    fail("no column is named ", excerpt(name), "; the names are ", excerpt(all),
         "; if the header is further down, opts.skip passes over the lines above it");
  }
  return column;
}

std::vector<Index> positions_of(const std::vector<Column>& columns, const CsvLayout& layout) {
  const NameIndex index(layout.names.value_or(std::vector<std::string>()));
  const Index count = layout.width - layout.first_column;
  std::vector<Index> positions;
  for (const Column& column : columns) {
    if (const auto* name = std::get_if<std::string>(&column)) {
      positions.push_back(column_named(*name, layout.names, index));
      continue;
    }
    const Index number = std::get<Index>(column);
    if (number > count) fail("there is no column ", number, ": the table has ", count);
    positions.push_back(layout.first_column + number - 1);
  }
  return positions;
}

}  // namespace

NameIndex::NameIndex(const std::vector<std::string>& names) {
  for (Index j = 0; j < std::ssize(names); ++j) {
    const auto enter = [j](auto& positions, const std::string& name) {
      if (!positions.emplace(name, j).second) positions[name] = kSeveral;
    };
    enter(exact_, names[j]);
    enter(lowercase_, lowercase(names[j]));
  }
}

Index NameIndex::find(const std::string& name) const {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  const auto found = lowercase_.find(lowercase(name));
  return found != lowercase_.end() ? found->second : kNone;
}

void select_columns(const CsvOptions& options, CsvLayout& layout) {
  if (options.columns) {
    layout.selected = positions_of(*options.columns, layout);
  } else if (layout.first_column > 0) {
    std::vector<Index>& named = layout.selected.emplace(layout.width - layout.first_column);
    std::iota(named.begin(), named.end(), layout.first_column);
  }
  layout.is_selected.assign(layout.width, layout.selected ? 0 : 1);
  if (!layout.selected) return;
  for (const Index column : *layout.selected) layout.is_selected[column] = 1;
}

}  // namespace lumat::io
