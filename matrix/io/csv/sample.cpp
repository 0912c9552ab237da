#include "matrix/io/csv/sample.h"

#include <algorithm>

namespace lumat::io {
namespace {

constexpr std::size_t kSampleLines = 200;
// Past this many bytes, a few long lines tell enough.
constexpr std::size_t kSampleBytes = 1 << 18;
constexpr std::size_t kFewestSampleLines = 10;

// "inf" and "nan" may as well be names.
bool is_finite_number(std::string_view cell) { return std::isfinite(value_of(cell).value_or(NAN)); }

}  // namespace

std::optional<double> value_of(std::string_view cell) {
  return parse_cell<double>(cell, cell.find(',') == std::string_view::npos ? '.' : ',');
}

bool is_text(std::string_view cell) { return !is_missing(cell) && !value_of(cell); }

bool has_number(const Record& record) {
  return std::any_of(record.cells.begin(), record.cells.end(), is_finite_number);
}

bool holds_sample(Cursor cursor) {
  std::size_t lines = 0;
  while (!cursor.at_end() && lines < kSampleLines) {
    const std::string_view line = trimmed(cursor.take_line(), " \t,;|");
    if (!line.empty() && !line.starts_with('#')) ++lines;
  }
  return lines == kSampleLines;
}

bool is_sample_complete(std::size_t lines, const Cursor& start, const Cursor& now) {
  const bool is_large = start.rest.size() - now.rest.size() > kSampleBytes;
  return now.at_end() || lines >= (is_large ? kFewestSampleLines : kSampleLines);
}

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

}  // namespace lumat::io
