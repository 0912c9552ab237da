#include "matrix/io/csv/rows.h"

#include <algorithm>

namespace lumat::io {

Rows::Rows(TextWindow& window, const CsvLayout& layout, const CsvOptions& options, bool drops_end)
    : window_(window),
      layout_(layout),
      keeps_empty_rows_(options.keep_empty_rows),
      drops_end_(drops_end),
      splitter_(layout.delimiter),
      cursor_(layout.data),
      used_(layout.names ? Record{.cells = *layout.names}.filled() : 0),
      shortest_{layout.width, 0, 0} {}

bool Rows::take_record() {
  Cursor start = cursor_;
  const std::string_view line = cursor_.take_line();
  if ((line.empty() && !keeps_empty_rows_) || is_plain_comment(line)) return false;
  splitter_.split(start, record_);
  const bool has_length_of_row = record_.count() >= used_ && record_.filled() <= layout_.width;
  if (!has_length_of_row && may_be_comment(record_)) return false;
  while (record_.has_open_quote && window_.extend(start.rest)) splitter_.split(start, record_);
  cursor_ = record_.end;
  if (record_.is_blank()) {
    // Only in a single column does a row have no delimiter.
    if (!keeps_empty_rows_ || (record_.count() <= 1 && layout_.width != 1)) return false;
    if (record_.cells.empty()) record_.cells.emplace_back();
  }
  if (record_.has_open_quote) fail("line ", start.line, ": a quote is never closed");
  if (record_.filled() > layout_.width) reject_length({record_.filled(), start.line, count_});
  used_ = std::max({used_, record_.filled(), Index{1}});
  const Index cells = std::min(width(), record_.count());
  if (cells < shortest_.cells) shortest_ = {cells, start.line, count_};
  check_shortest(used_);
  ++count_;
  return true;
}

void Rows::reject_length(const RowLength& row) const {
  fail("line ", row.line, " has ", row.cells, row.cells == 1 ? " cell" : " cells", ", but the ",
       layout_.names && layout_.first_column == 0 ? "header" : "first row", " has ", layout_.width,
       row.rows_above == 0
           ? "; opts.delimiter sets what separates cells, and opts.skip where the table starts"
           : join("; if the table ends above it, give opts.max_rows = ", row.rows_above));
}

}  // namespace lumat::io
