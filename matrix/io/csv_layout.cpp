#include "matrix/io/csv_layout.h"

#include <algorithm>

namespace lumat::io {
namespace {

constexpr std::size_t kSampleLines = 200;
// Past this many bytes, a few long lines tell enough.
constexpr std::size_t kSampleBytes = 1 << 18;
constexpr std::size_t kFewestSampleLines = 10;

constexpr std::string_view kDelimiters = "\t;,|";
constexpr char kOneColumn = '\x1F';  // a delimiter that text does not hold

using Records = std::vector<Record>;

bool is_sample_complete(std::size_t lines, const Cursor& start, const Cursor& now) {
  const bool is_large = start.rest.size() - now.rest.size() > kSampleBytes;
  return now.at_end() || lines >= (is_large ? kFewestSampleLines : kSampleLines);
}

bool holds_sample(Cursor cursor) {
  std::size_t lines = 0;
  while (!cursor.at_end() && lines < kSampleLines) {
    const std::string_view line = trimmed(cursor.take_line(), " \t,;|");
    if (!line.empty() && !line.starts_with('#')) ++lines;
  }
  return lines == kSampleLines;
}

std::optional<double> value_of(std::string_view cell) {
  return parse_cell<double>(cell, cell.find(',') == std::string_view::npos ? '.' : ',');
}

// "inf" and "nan" may as well be names.
bool is_finite_number(std::string_view cell) { return std::isfinite(value_of(cell).value_or(NAN)); }
bool is_text(std::string_view cell) { return !is_missing(cell) && !value_of(cell); }

bool looks_like_data(const Record& record) {
  return has_number(record) || std::none_of(record.cells.begin(), record.cells.end(), is_text);
}

// All numbers, and no space that may set off thousands, as in 1 234.
bool looks_typed(const Record& record) {
  const std::string_view line = record.text();
  for (std::size_t i = 1; i < line.size(); ++i) {
    const bool follows_digit = line[i] == ' ' && line[i - 1] >= '0' && line[i - 1] <= '9';
    if (!follows_digit) continue;
    if (std::min(line.find_first_not_of("0123456789", i + 1), line.size()) == i + 4) return false;
  }
  return std::none_of(record.cells.begin(), record.cells.end(), is_text);
}

// The delimiter under which the most of the line is numbers.
std::optional<char> vote_of(std::string_view line, const CsvOptions& options) {
  Record record;
  const auto number_bytes = [&](char delimiter) {
    Splitter(delimiter).split({line}, record);
    // A tab at the end of a line is more likely a slip than an empty cell.
    const Index cells = delimiter == '\t' ? record.filled() : record.count();
    std::size_t bytes = 0;
    for (const std::string& cell : record.cells) bytes += value_of(cell) ? cell.size() : 0;
    return cells > 1 || delimiter == kOneColumn ? bytes : 0;
  };
  std::optional<char> best;
  std::size_t most_bytes = 0;
  for (const char delimiter : kDelimiters) {
    if (delimiter == options.decimal || line.find(delimiter) == std::string_view::npos) continue;
    const std::size_t bytes = number_bytes(delimiter);
    if (bytes > most_bytes) best = delimiter;
    most_bytes = std::max(most_bytes, bytes);
  }
  // People who type a table mix tabs and spaces.
  if (best == '\t' && number_bytes(kBlanks) > most_bytes && looks_typed(record)) return kBlanks;
  if (best) return best;
  for (const char delimiter : {kOneColumn, kBlanks}) {
    if (number_bytes(delimiter) > 0) return delimiter;
  }
  return std::nullopt;
}

bool is_several_numbers(std::string_view line, char delimiter) {
  Record record;
  Splitter(delimiter).split({line}, record);
  return !value_of(trimmed(line)) &&
         std::none_of(record.cells.begin(), record.cells.end(), is_text);
}

char find_delimiter(const Cursor& start, const CsvOptions& options) {
  std::map<char, int> votes;
  std::optional<char> winner;
  std::optional<char> between_numbers;
  std::string_view last_line;
  std::size_t lines = 0;
  for (Cursor cursor = start; !is_sample_complete(lines, start, cursor);) {
    const std::string_view line = cursor.take_line();
    if (trimmed(line).empty() || is_plain_comment(line)) continue;
    ++lines;
    last_line = line;
    const std::optional<char> vote = vote_of(line, options);
    if (!vote) continue;
    if (vote != kOneColumn && is_several_numbers(line, *vote)) between_numbers = vote;
    // Titles come first, so the later line wins a tie.
    const int count = ++votes[*vote];
    if (!winner || count >= votes[*winner]) winner = vote;
  }
  // Rows that have lost all cells but one must not turn a whole row into a title.
  if (winner == kOneColumn && between_numbers) return *between_numbers;
  if (winner) return *winner;
  for (const char delimiter : kDelimiters) {
    if (last_line.find(delimiter) != std::string_view::npos) return delimiter;
  }
  return kBlanks;
}

// The first records that are neither blank nor comments.
Records take_sample(const Cursor& start, Splitter& splitter) {
  Records sample;
  Record record;
  for (Cursor cursor = start; !is_sample_complete(sample.size(), start, cursor);) {
    const Cursor line_start = cursor;
    const std::string_view line = cursor.take_line();
    if (is_plain_comment(line)) continue;
    splitter.split(line_start, record);
    if (record.is_blank() || (trimmed(line).starts_with('#') && !has_number(record))) continue;
    cursor = record.end;
    sample.push_back(record);
  }
  return sample;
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

bool selects_by_name(const CsvOptions& options) {
  const auto is_name = [](const auto& column) {
    return std::holds_alternative<std::string>(column);
  };
  return options.columns && std::any_of(options.columns->begin(), options.columns->end(), is_name);
}

// Sets the names, the width and the start of the data, and returns the sample's rows of data.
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

}  // namespace

bool has_number(const Record& record) {
  return std::any_of(record.cells.begin(), record.cells.end(), is_finite_number);
}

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
