#include "matrix/io/csv/delimiter.h"

#include <algorithm>

namespace lumat::io {
namespace {

constexpr char kOneColumn = '\x1F';  // a delimiter that text does not hold

// How much of the line is numbers, if the delimiter splits it at all.
std::size_t number_bytes(std::string_view line, char delimiter) {
  const Record record = split_record({line}, delimiter);
  // A tab at the end of a line is more likely a slip than an empty cell.
  if ((delimiter == '\t' ? record.filled() : record.count()) < 2) return 0;
  std::size_t bytes = 0;
  for (const std::string& cell : record.cells) bytes += value_of(cell) ? cell.size() : 0;
  return bytes;
}

// As in 1 234.
bool may_space_thousands(std::string_view line) {
  for (std::size_t i = 1; i < line.size(); ++i) {
    if (line[i] != ' ' || line[i - 1] < '0' || line[i - 1] > '9') continue;
    if (std::min(line.find_first_not_of("0123456789", i + 1), line.size()) == i + 4) return true;
  }
  return false;
}

// The delimiter under which the most of the line is numbers.
std::optional<char> vote_of(std::string_view line, const CsvOptions& options) {
  std::optional<char> best;
  std::size_t most_bytes = 0;
  for (const char delimiter : kDelimiters) {
    if (delimiter == options.decimal || line.find(delimiter) == std::string_view::npos) continue;
    const std::size_t bytes = number_bytes(line, delimiter);
    if (bytes > most_bytes) best = delimiter;
    most_bytes = std::max(most_bytes, bytes);
  }
  if (!best && value_of(trimmed(line, " \t\""))) return kOneColumn;
  if ((best && best != '\t') || number_bytes(line, kBlanks) <= most_bytes) return best;
  // People who type a table mix tabs and spaces, but the spaces in "ann,Elm Road 5" are text.
  const bool is_all_values = !has_text(split_record({line}, kBlanks));
  if (best) return is_all_values && !may_space_thousands(line) ? kBlanks : best;
  const std::string_view unquoted = line.substr(0, line.find('"'));
  const bool has_delimiter = unquoted.find_first_of(",;|") != std::string_view::npos;
  return is_all_values || !has_delimiter ? kBlanks : best;
}

}  // namespace

char find_delimiter(const Cursor& start, const CsvOptions& options) {
  std::vector<std::string_view> lines;
  for (Cursor cursor = start; !cursor.at_end() && lines.size() < kSampleLines;) {
    const std::string_view line = cursor.take_line();
    if (!trimmed(line).empty() && !is_plain_comment(line)) lines.push_back(line);
  }
  std::map<char, int> votes;
  std::optional<char> winner;
  std::optional<char> between_numbers;
  for (const std::string_view line : lines) {
    const std::optional<char> vote = vote_of(line, options);
    if (!vote) continue;
    if (vote != kOneColumn && !value_of(trimmed(line)) && !has_text(split_record({line}, *vote)))
      between_numbers = vote;
    // Titles come first, so the later line wins a tie.
    const int count = ++votes[*vote];
    if (!winner || count >= votes[*winner]) winner = vote;
  }
  // Rows that have lost all cells but one must not turn a whole row into a title.
  if (winner == kOneColumn && between_numbers) return *between_numbers;
  if (winner || lines.empty()) return winner.value_or(kBlanks);
  // With no numbers to go by, it is one that splits the last line, and the first too if blanks.
  for (const char delimiter : kDelimiters) {
    if (split_record({lines.back()}, delimiter).count() > 1) return delimiter;
  }
  const auto has_blanks = [](std::string_view line) {
    return split_record({line}, kBlanks).count() > 1;
  };
  return has_blanks(lines.front()) && has_blanks(lines.back()) ? kBlanks : kOneColumn;
}

}  // namespace lumat::io
