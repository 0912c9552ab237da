#include "matrix/io/csv/layout.h"

#include <algorithm>

#include "matrix/io/csv/columns.h"
#include "matrix/io/csv/delimiter.h"
#include "matrix/io/csv/header.h"

namespace lumat::io {
namespace {

bool holds_sample(const Cursor& start) {
  // Past 256 KB, a few long lines tell enough.
  const std::size_t enough = start.rest.size() > 1 << 18 ? 10 : kSampleLines;
  std::size_t lines = 0;
  for (Cursor cursor = start; !cursor.at_end() && lines < enough;) {
    const std::string_view line = trimmed(cursor.take_line(), " \t,;|");
    if (!line.empty() && !line.starts_with('#')) ++lines;
  }
  return lines == enough;
}

// The first records that are neither blank nor comments, with NA for the user's missing markers.
std::vector<Record> take_sample(Cursor cursor, char delimiter, const CsvOptions& options) {
  std::vector<Record> sample;
  Splitter splitter(delimiter);
  const MissingMarkers markers(options.missing);
  Record record;
  while (!cursor.at_end() && sample.size() < kSampleLines) {
    const Cursor start = cursor;
    if (is_plain_comment(cursor.take_line())) continue;
    splitter.split(start, record);
    if (record.is_blank()) continue;
    for (std::string& cell : record.cells) {
      if (is_text(cell) && markers.match(cell)) cell = std::string("NA");
    }
    if (may_be_comment(record)) continue;
    cursor = record.end;
    sample.push_back(record);
  }
  return sample;
}

// Such as 1,234 and -12.500, whose mark may also set off thousands.
bool may_be_grouped(std::string_view number) {
  number = without_sign(number);
  const std::size_t mark = number.find_first_of(".,");
  return mark <= 3 && mark > 0 && number[0] != '0' && number.size() == mark + 4 &&
         number.find_first_of("eE") == std::string_view::npos;
}

char find_decimal(Records rows, const CsvLayout& layout) {
  const char usual = layout.delimiter == ';' ? ',' : '.';
  int lead_of_unusual = 0;
  const Record* doubtful_row = nullptr;
  Index doubtful_column = 0;
  bool is_certain = false;
  for (const Record& row : rows) {
    for (Index column = 0; column < std::min(row.count(), layout.width); ++column) {
      const std::string& cell = row.cells[column];
      const std::size_t mark = cell.find_first_of(".,");
      if (mark == std::string::npos || !layout.is_loaded(column) || !value_of(cell)) continue;
      lead_of_unusual += cell[mark] == usual ? -1 : 1;
      if (cell[mark] == usual) continue;
      is_certain = is_certain || !may_be_grouped(cell);
      if (doubtful_row == nullptr)
        std::tie(doubtful_row, doubtful_column) = std::pair(&row, column);
    }
  }
  if (lead_of_unusual <= 0) return usual;
  const std::string unusual = usual == '.' ? "," : ".";
  if (!is_certain) {
    fail("line ", doubtful_row->start.line, ", column ", doubtful_column + 1, ": ",
         excerpt(doubtful_row->cells[doubtful_column]),
         " may have decimals or thousands; give opts.decimal = \"", unusual,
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
  const std::vector<Record> sample = take_sample(start, layout.delimiter, options);
  const Records rows = sample.empty() ? Records() : find_data(sample, options, layout);
  select_columns(options, layout);
  layout.decimal = options.decimal ? *options.decimal : find_decimal(rows, layout);
  return layout;
}

}  // namespace lumat::io
