#include "matrix/io/csv/delimiter.h"

#include <algorithm>

namespace lumat::io {
namespace {

constexpr char kOneColumn = '\x1F';  // a delimiter that text does not hold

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

}  // namespace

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

}  // namespace lumat::io
