// What the text of a cell means.
#pragma once

#include <set>

#include "matrix/io/csv/records.h"
#include "matrix/io/number_text.h"

namespace lumat::io {

// Letter case counts: Na is sodium.
inline bool is_missing(std::string_view cell) {
  static constexpr auto kMarkers = std::to_array<std::string_view>(
      {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan"});
  return std::ranges::find(kMarkers, cell) != kMarkers.end();
}

inline std::optional<bool> parse_boolean(std::string_view cell) {
  if (cell == "true" || cell == "True" || cell == "TRUE") return true;
  if (cell == "false" || cell == "False" || cell == "FALSE") return false;
  return std::nullopt;
}

// Typeset tables and some locales write a minus as U+2212, and word processors as an en dash.
inline constexpr std::array<std::string_view, 2> kTypesetMinuses{"\u2212", "\u2013"};

inline std::string_view without_sign(std::string_view cell) {
  return trimmed(cell, "+-\u2212\u2013");
}

template <class T>
std::optional<T> parse_cell(std::string_view cell, char decimal) {
  for (const std::string_view minus : kTypesetMinuses) {
    const std::size_t at = cell.find(minus);
    if (at == std::string_view::npos || cell.size() > kLongestNumber) continue;
    return parse_cell<T>(std::string(cell).replace(at, minus.size(), 1, '-'), decimal);
  }
  if (decimal == '.') return parse_number<T>(cell);
  if (cell.find('.') != std::string_view::npos || cell.ends_with(',')) return std::nullopt;
  std::string with_point(cell);
  if (const std::size_t comma = cell.find(','); comma != std::string::npos) with_point[comma] = '.';
  return parse_number<T>(with_point);
}

// With either decimal mark.
inline std::optional<double> value_of(std::string_view cell) {
  return parse_cell<double>(cell, cell.find(',') == std::string_view::npos ? '.' : ',');
}

// Such as 1,234.5 and 24.12.2020.
inline bool has_grouped_digits(std::string_view cell) {
  return cell.size() > 4 &&
         without_sign(cell).find_first_not_of("0123456789.,' \xC2\xA0") == std::string_view::npos;
}

// In the order of how much a cell looks like a name.
enum class CellKind : std::uint8_t { missing, number, boolean, text };

inline CellKind kind_of(std::string_view cell) {
  if (is_missing(cell)) return CellKind::missing;
  // A spreadsheet's error, such as #DIV/0!, stands where a number should be.
  const bool is_error = cell.starts_with('#') && (cell.ends_with('!') || cell == "#NAME?") &&
                        cell.find_first_of(" abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
  if (is_error || value_of(cell)) return CellKind::number;
  return parse_boolean(cell).has_value() ? CellKind::boolean : CellKind::text;
}

inline bool is_text(std::string_view cell) { return kind_of(cell) == CellKind::text; }
inline bool has_text(const Record& record) { return std::ranges::any_of(record.cells, is_text); }

// Only a finite one counts, since "inf" may as well be a name.
inline bool has_number(const Record& record) {
  return std::ranges::any_of(record.cells, [](const std::string& cell) {
    return std::isfinite(value_of(cell).value_or(NAN));
  });
}

// With no space after it, a # may instead start a cell, such as #3 or #N/A.
inline bool is_plain_comment(std::string_view line) {
  line = trimmed(line);
  return line == "#" || line.starts_with("# ");
}

inline bool may_be_comment(const Record& record) {
  return trimmed(record.text()).starts_with('#') && is_text(record.cells[0]) && !has_number(record);
}

// The markers of opts.missing. One that is a number matches however the number is written.
class MissingMarkers {
 public:
  explicit MissingMarkers(const std::vector<std::string>& markers) {
    for (const std::string& marker : markers) {
      texts_.emplace(trimmed(marker));
      const std::optional<double> number = value_of(trimmed(marker));
      if (number && !std::isnan(*number)) numbers_.insert(*number);
    }
  }

  bool has_numbers() const { return !numbers_.empty(); }
  bool match(std::string_view cell) const {
    if (texts_.contains(cell)) return true;
    const double number = has_numbers() ? value_of(cell).value_or(NAN) : NAN;
    return !std::isnan(number) && numbers_.contains(number);
  }

 private:
  std::set<std::string, std::less<>> texts_;
  std::set<double> numbers_;
};

}  // namespace lumat::io
