#include "matrix/io/csv/ambiguity.h"

#include <algorithm>

namespace lumat::io {
namespace {

std::string without_digits(std::string cell) {
  std::erase_if(cell, [](char letter) { return letter >= '0' && letter <= '9'; });
  return cell;
}

bool is_year(double number) { return number >= 1800 && number <= 2200; }

// As 1, 2 and 10, 20 and 3, 5, 7.
bool is_series(const std::vector<double>& numbers) {
  const double step = numbers.size() > 1 ? numbers[1] - numbers[0] : 0;
  const auto breaks_step = [step](double a, double b) { return b - a != step; };
  return step != 0 && std::ranges::adjacent_find(numbers, breaks_step) == numbers.end() &&
         (numbers.size() > 2 || std::fmod(numbers[0], step) == 0);
}

// As "region,2001,2002" and pandas's ",0,1". A label that a row shares, as dates and "id7" do but
// for their digits, shows that the line is a row.
bool may_name_by_numbers(const Record& line, Records below) {
  std::vector<double> numbers;
  for (Index j = 0; j < line.count(); ++j) {
    const std::string label = without_digits(line.cells[j]);
    const auto shares_label = [&](const Record& row) {
      return j < row.count() && without_digits(row.cells[j]) == label;
    };
    if (is_text(line.cells[j]) ? std::ranges::any_of(below, shares_label) : !label.empty()) {
      return false;
    }
    if (const std::optional<double> number = value_of(line.cells[j])) numbers.push_back(*number);
  }
  const std::string& under = below[0].cells[0];
  const bool are_years = !numbers.empty() && std::ranges::all_of(numbers, is_year);
  if (line.cells[0].empty() && (is_text(under) || under == "0")) return !numbers.empty();
  if (has_text(line)) return are_years || is_series(numbers);
  return are_years && is_series(numbers) && !is_year(value_of(under).value_or(0));
}

[[noreturn]] void reject_top(const Record& line) {
  fail("line ", line.start.line, " may be a header or a row; give opts.header = true or false");
}

}  // namespace

bool names_values(const Record& line, Records below) {
  for (Index j = 0; j < line.count(); ++j) {
    const auto has_value = [j](auto& row) { return j < row.count() && !is_missing(row.cells[j]); };
    const auto row = std::ranges::find_if(below, has_value);
    const CellKind column = row == below.end() ? CellKind::number : kind_of(row->cells[j]);
    if (kind_of(line.cells[j]) > column) return true;
  }
  return false;
}

bool has_default_names(const Record& line) {
  for (Index j = 0; j < line.count(); ++j) {
    if (line.cells[j] != to_text(j)) return false;
  }
  return true;
}

// Above whole numbers, the line is taken for a row if the next row counts on, or if they look like
// labels or pairs of labels.
bool may_be_default_names(const Record& line, Records below) {
  if (below.empty() || !has_default_names(line)) return false;
  const auto is_whole = [](const Record& row) {
    return std::ranges::all_of(row.cells, [](auto& cell) { return is_digits(without_sign(cell)); });
  };
  if (!std::ranges::all_of(below, is_whole)) return true;
  const auto starts_low = [](const Record& row) { return value_of(row.cells[0]) <= 2; };
  return below[0].cells[0] != to_text(line.count()) &&
         (line.count() > 2 || std::ranges::none_of(below, starts_low));
}

bool may_be_header(Records rows) {
  const Records below = rows.subspan(1);
  return !below.empty() && (names_values(rows[0], below) || may_name_by_numbers(rows[0], below) ||
                            may_be_default_names(rows[0], below));
}

// The line right above the rows may be a damaged row or header.
void check_title(const Record& title, Records rows, bool has_header, char delimiter,
                 const CsvOptions& options) {
  const Record& row = rows[0];
  if (trimmed(title.text()).starts_with('#')) return;
  const auto is_one_number = [](auto& other) {
    return value_of(trimmed(other.text())).has_value();
  };
  if (!options.delimiter && delimiter == ',' && title.count() == 1 &&
      std::ranges::all_of(rows, is_one_number)) {
    fail("line ", row.start.line, ": ", excerpt(trimmed(row.text())),
         R"( may be one number or two; give opts.decimal = "," for one, or opts.delimiter = ",")");
  }
  const bool is_one_short = title.count() + 1 == row.count();
  const bool is_quoted = title.text().starts_with('"');
  const bool is_prose = title.filled() == 1 || (delimiter == kBlanks && !is_quoted);
  if (has_header) {
    if (is_one_short ? names_values(row, rows.subspan(1)) : is_prose || may_be_header(rows)) return;
  } else if (is_prose && !has_number(title) && !(is_quoted && is_one_short)) {
    return;
  }
  fail("line ", title.start.line, " has ", title.count(), " cells, but line ", row.start.line,
       " has ", row.count(), "; if it is a title, give opts.skip = ", title.end.line - 1,
       is_one_short && !has_header ? ", and if the rows start with their names, opts.header = true"
                                   : "");
}

// In a table of nothing but text, no line stands out.
void check_header(const Record& header, Records rows) {
  if (has_text(header) && std::ranges::none_of(rows, has_number) && !names_values(header, rows))
    reject_top(header);
}

void check_first_row(Records rows, const CsvOptions& options) {
  // Otherwise reading refuses the text, and can say more about it.
  const bool would_load = options.columns || options.has_categories() || !has_text(rows[0]);
  if (would_load && may_be_header(rows)) reject_top(rows[0]);
}

}  // namespace lumat::io
