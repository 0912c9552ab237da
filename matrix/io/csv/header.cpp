#include "matrix/io/csv/header.h"

#include <algorithm>

namespace lumat::io {
namespace {

bool looks_like_data(const Record& record) {
  return has_number(record) || std::none_of(record.cells.begin(), record.cells.end(), is_text);
}

// How many cells the rows of data have, with and without the empty ones at their ends.
struct RowSize {
  Index count;
  Index filled;

  // A spreadsheet pads a title with empty cells to the table's width.
  bool suits_header(const Record& record) const {
    return record.count() >= filled && record.filled() <= count && record.filled() > 0 &&
           (record.filled() > 1 || filled <= 1);
  }
};

RowSize typical_size(const Records& sample) {
  std::vector<std::pair<Index, Index>> sizes;
  for (const Record& record : sample) {
    if (looks_like_data(record)) sizes.emplace_back(record.count(), record.filled());
  }
  if (sizes.empty()) return {sample.back().count(), sample.back().filled()};
  std::sort(sizes.begin(), sizes.end());
  return {sizes[sizes.size() / 2].first, sizes[sizes.size() / 2].second};
}

// Whether the record has text in a column where the row has none.
bool has_text_above_values(const Record& record, const Record& row) {
  for (Index j = 0; j < std::min(record.count(), row.count()); ++j) {
    if (is_text(record.cells[j]) && !is_text(row.cells[j])) return true;
  }
  return false;
}

// A line such as "Results for 2024" has a number, but starts with text and has another length.
std::size_t first_data_row(const Records& sample, RowSize size) {
  const auto is_data = [&](const Record& record) {
    return looks_like_data(record) && (record.count() == size.count || !is_text(record.cells[0]));
  };
  const auto found = std::find_if(sample.begin(), sample.end(), is_data);
  // Rows of a label and missing values have no number either.
  const auto is_labelled_gap = [&](const Record& record) {
    return record.count() == size.count && record.filled() > 1 &&
           !has_text_above_values(record, *found);
  };
  auto first = found;
  while (found != sample.end() && first != sample.begin() && is_labelled_gap(first[-1])) --first;
  return first - sample.begin();
}

// Names such as "2024" and "" are told from numbers and padding by quotes that no later row has.
bool is_quoted_header(const Records& sample, std::size_t row) {
  const auto has_quote = [](const Record& record) {
    return record.text().find('"') != std::string_view::npos;
  };
  const auto needs_quotes = [](const std::string& cell) {
    return cell.find(',') != std::string::npos && value_of(cell);
  };
  const Record& record = sample[row];
  return row + 1 < sample.size() && record.text().starts_with('"') &&
         trimmed(record.text()).ends_with('"') &&
         std::none_of(record.cells.begin(), record.cells.end(), needs_quotes) &&
         std::none_of(sample.begin() + static_cast<Index>(row) + 1, sample.end(), has_quote);
}

// The first line that suits, in the last paragraph above the data that has one. Whatever follows it
// counts as data, so a row of text cannot vanish among the titles.
std::optional<std::size_t> find_header(const Records& sample, std::size_t first_data,
                                       RowSize size) {
  std::optional<std::size_t> header;
  bool new_paragraph = true;
  for (std::size_t i = 0; i < first_data; ++i) {
    if (i > 0 && sample[i].start.line != sample[i - 1].end.line) new_paragraph = true;
    if (new_paragraph && size.suits_header(sample[i])) {
      header = i;
      new_paragraph = false;
    }
  }
  if (header || first_data == sample.size()) return header;
  if (is_quoted_header(sample, first_data)) return first_data;
  if (first_data > 0 && sample[first_data - 1].count() == size.count &&
      is_quoted_header(sample, first_data - 1)) {
    return first_data - 1;
  }
  return std::nullopt;
}

// numpy.savetxt and gnuplot put the names in a comment right above the data.
ColumnNames commented_names(Cursor cursor, const Record& first_row, Splitter& splitter) {
  std::string_view line;
  while (cursor.line < first_row.start.line) line = trimmed(cursor.take_line());
  if (!line.starts_with('#')) return std::nullopt;
  Record record;
  splitter.split({line.substr(1)}, record);
  if (record.count() != first_row.count() || looks_like_data(record)) return std::nullopt;
  return record.cells;
}

// With no header, the line right above the data may be a damaged row or header, not a title.
void check_title(const Record& title, std::span<const Record> rows, char delimiter, bool guessed) {
  if (title.end.line != rows[0].start.line || trimmed(title.text()).starts_with('#')) return;
  const auto is_one_number = [](const Record& row) { return value_of(trimmed(row.text())); };
  if (guessed && delimiter == ',' && title.count() == 1 &&
      std::all_of(rows.begin(), rows.end(), is_one_number)) {
    fail("line ", rows[0].start.line, ": ", excerpt(trimmed(rows[0].text())),
         R"( may be one number or two; give opts.decimal = "," for one, or opts.delimiter = ",")");
  }
  const bool is_prose =
      title.filled() == 1 || (delimiter == kBlanks && !title.text().starts_with('"'));
  if (is_prose && !has_number(title)) return;
  fail("line ", title.start.line, " has ", title.count(), " cells, but line ", rows[0].start.line,
       " has ", rows[0].count(), "; if it is a title, give opts.skip = ", title.end.line - 1);
}

bool selects_by_name(const CsvOptions& options) {
  const auto is_name = [](const auto& column) {
    return std::holds_alternative<std::string>(column);
  };
  return options.columns && std::any_of(options.columns->begin(), options.columns->end(), is_name);
}

}  // namespace

std::span<const Record> find_data(const Records& sample, const CsvOptions& options,
                                  Splitter& splitter, CsvLayout& layout) {
  const RowSize size = typical_size(sample);
  const std::size_t first_data = options.header == false ? 0 : first_data_row(sample, size);
  std::optional<std::size_t> header;
  if (options.header != false) {
    header = find_header(sample, first_data, size);
    if (!header && first_data == sample.size()) header = first_data - 1;
    if (!header) layout.names = commented_names(layout.data, sample[first_data], splitter);
    if (!header && !layout.names && (options.header || selects_by_name(options))) {
      header = first_data;
    }
  }
  const std::span<const Record> rows = std::span(sample).subspan(header ? *header + 1 : first_data);
  if (header) {
    layout.names = sample[*header].cells;
    for (std::string& name : *layout.names) name = unguarded(name);
    layout.data = sample[*header].end;
    layout.width = sample[*header].count();
    return rows;
  }
  if (first_data > 0)
    check_title(sample[first_data - 1], rows, layout.delimiter, !options.delimiter);
  // Reading would not come across text in a column that is not selected.
  if (options.columns && !options.header && !layout.names && rows.size() > 1 &&
      has_text_above_values(rows[0], rows[1])) {
    fail("line ", rows[0].start.line,
         " may be a header or a row; give opts.header = true or false");
  }
  if (options.header != false) layout.data = rows[0].start;
  layout.width = rows[0].count();
  return rows;
}

}  // namespace lumat::io
