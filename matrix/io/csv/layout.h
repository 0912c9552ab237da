// Tells from the first lines of a table how it is written: its delimiter, its decimal mark, and
// where its header and its data start. docs/files.md gives the rules.
#pragma once

#include "matrix/io/csv/cells.h"
#include "matrix/io/csv/csv.h"
#include "matrix/io/csv/text_window.h"

namespace lumat::io {

inline constexpr std::size_t kSampleLines = 200;
using Records = std::span<const Record>;

struct CsvLayout {
  char delimiter;
  char decimal;
  ColumnNames names;   // one for each column
  Cursor data;         // within the window
  Index width;         // with any columns that turn out to be only delimiters at the ends of lines
  Index first_column;  // 1 after R's row names, which are not a column
  std::optional<std::vector<Index>> selected;  // from 0
  std::vector<char> is_selected;               // for each column

  bool is_loaded(Index column) const { return is_selected[column] != 0; }
};

CsvLayout find_layout(TextWindow& window, const CsvOptions& options);

}  // namespace lumat::io
