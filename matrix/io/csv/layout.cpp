#include "matrix/io/csv/layout.h"

#include <algorithm>

#include "matrix/io/csv/delimiter.h"
#include "matrix/io/csv/header.h"

namespace lumat::io {
namespace {

Index column_named(const std::string& name, const ColumnNames& names) {
  if (!names) fail("there is no header to find the column ", excerpt(name), " in");
  const auto found = std::find(names->begin(), names->end(), name);
  if (found == names->end()) {
    std::string all;
    for (const std::string& other : *names) all += join(all.empty() ? "" : ", ", other);
    fail("no column is named ", excerpt(name), "; the names are ", excerpt(all));
  }
  if (std::find(found + 1, names->end(), name) != names->end()) {
    fail("several columns are named ", excerpt(name), "; select by number");
  }
  return found - names->begin();
}

std::vector<Index> select(const std::vector<CsvOptions::Column>& columns, const CsvLayout& layout) {
  std::vector<Index> selected;
  for (const CsvOptions::Column& column : columns) {
    const auto* name = std::get_if<std::string>(&column);
    selected.push_back(name != nullptr ? column_named(*name, layout.names)
                                       : std::get<Index>(column) - 1);
    if (selected.back() >= layout.width) {
      fail("there is no column ", selected.back() + 1, ": the table has ", layout.width);
    }
  }
  return selected;
}

// Such as 1,234 and -12.500, whose mark may also set off thousands.
bool may_be_grouped(std::string_view number) {
  number = trimmed(number, "+-");
  const std::size_t mark = number.find_first_of(".,");
  return mark <= 3 && mark > 0 && number[0] != '0' && number.size() == mark + 4 &&
         number.find_first_of("eE") == std::string_view::npos;
}

char find_decimal(std::span<const Record> rows, const CsvLayout& layout) {
  const char usual = layout.delimiter == ';' ? ',' : '.';
  int lead_of_unusual = 0;
  std::string doubt;
  bool is_certain = false;
  for (const Record& row : rows) {
    const Index count = layout.selected ? std::ssize(*layout.selected) : row.count();
    for (Index i = 0; i < count; ++i) {
      const Index column = layout.selected ? (*layout.selected)[i] : i;
      if (column >= row.count()) continue;
      const std::string& cell = row.cells[column];
      const std::size_t mark = cell.find_first_of(".,");
      if (mark == std::string::npos || !value_of(cell)) continue;
      lead_of_unusual += cell[mark] == usual ? -1 : 1;
      if (cell[mark] == usual) continue;
      is_certain = is_certain || !may_be_grouped(cell);
      if (!doubt.empty()) continue;
      doubt = join("line ", row.start.line, ", column ", column + 1, ": ", excerpt(cell));
    }
  }
  if (lead_of_unusual <= 0) return usual;
  const std::string unusual = usual == '.' ? "," : ".";
  if (!is_certain) {
    fail(doubt, " may have decimals or thousands; give opts.decimal = \"", unusual,
         "\" for decimals, or save the numbers without thousands separators");
  }
  return unusual[0];
}

}  // namespace

CsvLayout find_layout(TextWindow& window, const CsvOptions& options) {
  Cursor start;
  while (start.line <= options.skip && (!start.at_end() || window.extend(start.rest)))
    start.take_line();
  while (!holds_sample(start) && window.extend(start.rest)) continue;
  std::optional<char> delimiter = options.delimiter;
  // Excel's own way to name the delimiter.
  if (const std::string_view line = Cursor(start).take_line();
      line.size() == 5 && line.starts_with("sep=") &&
      kDelimiters.find(line.back()) != std::string_view::npos) {
    delimiter = delimiter.value_or(start.take_line().back());
  }
  CsvLayout layout{delimiter ? *delimiter : find_delimiter(start, options)};
  layout.data = start;
  Splitter splitter(layout.delimiter);
  const Records sample = take_sample(start, splitter);
  std::span<const Record> rows;
  if (!sample.empty()) rows = find_data(sample, options, splitter, layout);
  if (options.columns) layout.selected = select(*options.columns, layout);
  layout.decimal = options.decimal ? *options.decimal : find_decimal(rows, layout);
  return layout;
}

}  // namespace lumat::io
