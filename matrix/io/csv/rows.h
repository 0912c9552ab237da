// Walks the rows of a table: skips blank lines and comments, and checks each row's length.
#pragma once

#include "matrix/io/csv/layout.h"

namespace lumat::io {

class Rows {
 public:
  // With `drops_end`, a row's empty last cells are left out until some row has filled them. Ints
  // need that, since they cannot wait as NaN to see whether such a cell is in a column at all.
  Rows(TextWindow& window, const CsvLayout& layout, const CsvOptions& options, bool drops_end);

  bool has_line() { return !cursor_.at_end() || window_.extend(cursor_.rest); }
  // From the start of the next line.
  std::string_view text() const { return cursor_.rest; }

  // Moves past the next line, which the caller has read as a row of the full width.
  void take_full_row(std::size_t length) {
    used_ = layout_.width;
    check_shortest(used_);
    cursor_.skip_line(length);
    ++count_;
  }
  // Splits the next line into record(), or returns false if it is blank or a comment.
  bool take_record();

  const Record& record() const { return record_; }
  std::string_view cell(Index column) const {
    return column < record_.count() ? std::string_view(record_.cells[column]) : "";
  }
  // How many cells of the record to read.
  Index width() const { return drops_end_ ? used_ : layout_.width; }
  // The columns up to the last that has a name or a value.
  Index used() const { return used_; }
  // The rows taken so far.
  Index count() const { return count_; }

  void check_shortest(Index needed) const {
    if (shortest_.cells < needed) reject_length(shortest_);
  }

 private:
  struct RowLength {
    Index cells;
    Index line;
    Index rows_above;
  };

  [[noreturn]] void reject_length(const RowLength& row) const;

  TextWindow& window_;
  const CsvLayout& layout_;
  bool keeps_empty_rows_;
  bool drops_end_;
  Splitter splitter_;
  Cursor cursor_;
  Record record_;
  Index used_;
  Index count_ = 0;
  RowLength shortest_;
};

}  // namespace lumat::io
