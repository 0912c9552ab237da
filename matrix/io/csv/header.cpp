#include "matrix/io/csv/header.h"

#include <algorithm>

#include "matrix/io/csv/ambiguity.h"
#include "matrix/io/csv/columns.h"

namespace lumat::io {
namespace {

using Line = Records::iterator;

bool looks_like_data(const Record& line) { return has_number(line) || !has_text(line); }

// The row of the median length.
const Record& typical_row(Records sample) {
  std::map<std::tuple<Index, Index, Index>, const Record*> by_length;
  for (const Record& line : sample) {
    if (looks_like_data(line)) by_length[{line.count(), line.filled(), line.start.line}] = &line;
  }
  if (by_length.empty()) return sample.back();
  return *std::next(by_length.begin(), std::ssize(by_length) / 2)->second;
}

// A spreadsheet pads a title with empty cells to the table's width.
bool spans(const Record& line, const Record& row) {
  return line.count() >= row.filled() && line.filled() <= row.count() &&
         line.filled() > (row.filled() > 1 ? 1 : 0);
}

// A line such as "Results for 2024" has a number, but starts with text and has another length.
Line first_row(Records sample, const Record& typical) {
  const auto found = std::ranges::find_if(sample, [&](const Record& line) {
    return looks_like_data(line) && (line.count() == typical.count() || !is_text(line.cells[0]));
  });
  // Rows of a label and missing values have no number either.
  auto first = found;
  while (found != sample.end() && first != sample.begin() && first[-1].count() == typical.count() &&
         first[-1].filled() > 1 && !names_values(first[-1], {found, 1})) {
    --first;
  }
  return first;
}

// Names such as "2024" and "" are told from numbers and padding by quotes that the rows lack.
bool is_quoted_header(Line line, Line end) {
  const auto quotes = [](const Record& record) { return std::ranges::count(record.text(), '"'); };
  const auto needs_quotes = [](const std::string& cell) {
    return cell.find(',') != std::string::npos && value_of(cell);
  };
  const Index all = 2 * line->count();
  const Index most_in_row = has_number(*line) ? all - 1 : 0;
  return line + 1 != end && quotes(*line) >= all &&
         std::ranges::none_of(line->cells, needs_quotes) &&
         std::all_of(line + 1, end, [&](const Record& row) { return quotes(row) <= most_in_row; });
}

// The first line that spans the table, in the last paragraph above the data that has one. Whatever
// follows it counts as data, so a row of text cannot vanish among the titles.
std::optional<Line> header_by_look(Records sample, Line first, const Record& typical) {
  const auto spans_table = [&](const Record& line) { return spans(line, typical); };
  if (first == sample.end()) return std::min(std::ranges::find_if(sample, spans_table), first - 1);
  std::optional<Line> header;
  for (auto start = sample.begin(), line = start; line != first; ++line) {
    if (line != start && line->start.line != line[-1].end.line) start = line;
    if (header < start && spans_table(*line)) header = line;
  }
  if (header) return header;
  for (auto line = first == sample.begin() ? first : first - 1; line <= first; ++line) {
    if (line->count() == first->count() && is_quoted_header(line, sample.end())) return line;
  }
  return std::nullopt;
}

bool has_names(const Record& line, const std::vector<std::string>& names) {
  const NameIndex index(line.cells);
  return std::ranges::all_of(names,
                             [&](auto& name) { return index.find(name) != NameIndex::kNone; });
}

bool start_with_quotes(const Record& line, const Record& row) {
  return line.text().starts_with('"') && row.text().starts_with('"');
}

// R writes no name above the row names, which are text, the rows' numbers, or in quotes.
bool is_over_row_names(const Record& line, Records rows) {
  if (rows.empty() || line.count() + 1 != rows[0].filled()) return false;
  const bool is_numbered = rows[0].cells[0] == "1" && (rows.size() == 1 || rows[1].cells[0] == "2");
  return is_numbered || is_text(rows[0].cells[0]) || start_with_quotes(line, rows[0]);
}

// numpy.savetxt and gnuplot put the names in a comment right above the data.
ColumnNames commented_names(const Record& first, const CsvLayout& layout) {
  std::string_view text;
  for (Cursor cursor = layout.data; cursor.line < first.start.line;) {
    text = trimmed(cursor.take_line());
  }
  if (!text.starts_with('#')) return std::nullopt;
  const Record line = split_record({text.substr(1)}, layout.delimiter);
  if (line.count() != first.count() || looks_like_data(line)) return std::nullopt;
  return line.cells;
}

std::vector<std::string> names_asked_for(const CsvOptions& options) {
  std::vector<std::string> names;
  for (const Column& column : options.columns.value_or(std::vector<Column>())) {
    if (const auto* name = std::get_if<std::string>(&column)) names.push_back(*name);
  }
  return names;
}

Records take_header(const Record& line, Records rows, bool is_asked_for, CsvLayout& layout) {
  if (!is_asked_for) check_header(line, rows);
  // The sample has lost any name that is also a missing marker.
  layout.names = split_record(line.start, layout.delimiter).cells;
  for (std::string& name : *layout.names) name = unguarded(name);
  layout.first_column = is_asked_for && is_over_row_names(line, rows) ? 1 : 0;
  layout.names->insert(layout.names->begin(), layout.first_column, "");
  layout.width = std::ssize(*layout.names);
  layout.data = line.end;
  return rows;
}

}  // namespace

Records find_data(Records sample, const CsvOptions& options, CsvLayout& layout) {
  layout.width = sample[0].count();
  if (options.header == false) return sample;
  const std::vector<std::string> names = names_asked_for(options);
  const bool has_header = options.header || !names.empty();
  const Record& typical = typical_row(sample);
  const auto first = first_row(sample, typical);
  const Records rows(first, sample.end());

  std::optional<Line> header = header_by_look(sample, first, typical);
  if (!header) layout.names = commented_names(*first, layout);
  if (!names.empty() && !layout.names) {
    const auto named = std::find_if(header.value_or(sample.begin()), sample.end(), [&](auto& line) {
      const bool may_be_names = !has_number(line) || (!header && &line == rows.data());
      return may_be_names && line.count() + 1 >= typical.filled() && has_names(line, names);
    });
    if (named != sample.end()) header = named;
  }
  if (!header && first != sample.begin() && first[-1].end.line == first->start.line) {
    if (has_header && is_over_row_names(first[-1], rows) &&
        (start_with_quotes(first[-1], *first) || !may_be_header(rows))) {
      header = first - 1;
    } else {
      check_title(first[-1], rows, has_header, layout.delimiter, options);
    }
  }
  if (!header && !layout.names && has_header) header = first;
  if (header) return take_header(**header, {*header + 1, sample.end()}, has_header, layout);

  if (!layout.names) check_first_row(rows, options);
  const bool keeps_top = options.keep_empty_rows && first == sample.begin() && !layout.names;
  if (!keeps_top) layout.data = first->start;
  layout.width = first->count();
  return rows;
}

}  // namespace lumat::io
