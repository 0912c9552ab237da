// Tells from the first lines of a table how it is written: its delimiter, its decimal mark, and
// where its header and its data start. docs/files.md gives the rules.
#pragma once

#include "matrix/io/csv/csv.h"
#include "matrix/io/csv/records.h"
#include "matrix/io/number_text.h"
#include "matrix/io/text_window.h"

namespace lumat::io {

struct CsvLayout {
  char delimiter;
  char decimal;
  ColumnNames names;  // one for each column
  Cursor data;        // within the window
  Index width;        // with any columns that turn out to be only delimiters at the ends of lines
  std::optional<std::vector<Index>> selected;  // from 0
};

CsvLayout find_layout(TextWindow& window, const CsvOptions& options);

bool has_number(const Record& record);

inline bool is_missing(std::string_view cell) { return cell.empty() || cell == "NA"; }

// With no space after it, a # may instead start a cell, such as #3 or #N/A.
inline bool is_plain_comment(std::string_view line) {
  line = trimmed(line);
  return line == "#" || line.starts_with("# ");
}

template <class T>
std::optional<T> parse_cell(std::string_view cell, char decimal) {
  if (decimal == '.') return parse_number<T>(cell);
  if (cell.find('.') != std::string_view::npos || cell.ends_with(',')) return std::nullopt;
  std::string with_point(cell);
  if (const std::size_t comma = cell.find(','); comma != std::string::npos) with_point[comma] = '.';
  return parse_number<T>(with_point);
}

}  // namespace lumat::io
