// Turns the rows of a table into numbers.
#pragma once

#include <limits>

#include "matrix/io/csv/categories.h"
#include "matrix/io/csv/rows.h"

namespace lumat::io {

inline bool is_total(std::string_view cell) {
  static constexpr auto kLabels = std::to_array<std::string_view>(
      {"Total", "TOTAL", "total", "Totals", "Total:", "Grand Total", "Sum", "SUM", "sum"});
  return std::ranges::find(kLabels, cell) != kLabels.end();
}

template <class T>
class RowReader {
 public:
  RowReader(Rows& rows, const CsvLayout& layout, const CsvOptions& options,
            TextColumns& text_columns)
      : rows_(rows),
        layout_(layout),
        markers_(options.missing),
        text_columns_(text_columns),
        has_categories_(options.has_categories()),
        tries_plain_(layout.decimal == '.' && !markers_.has_numbers() && text_columns.empty()),
        values_(layout.width) {}

  // Reads the next row into values(), or returns false at the end.
  bool next() {
    while (rows_.has_line()) {
      if ((tries_plain_ && read_plain_line()) || read_record()) return true;
    }
    return false;
  }

  const std::vector<T>& values() const { return values_; }
  // Whether the row read last is.
  bool is_labelled_total() const { return total_row_ == rows_.count(); }

 private:
  // The quick way, for a line of the full length with no quotes and a number in every wanted cell.
  bool read_plain_line() {
    const char delimiter = layout_.delimiter;
    const char* next = rows_.text().begin();
    const char* const end = rows_.text().end();
    const auto is_blank = [&](char byte) {
      return byte == ' ' || (byte == '\t' && delimiter != '\t');
    };
    const auto ends_cell = [&](char byte) {
      return byte == delimiter || is_line_end(byte) || byte == '"' || byte == '#' ||
             (delimiter == kBlanks && byte == '\t');
    };
    bool has_number = false;
    for (Index j = 0; j < layout_.width; ++j) {
      if (j > 0) {
        if (next == end || !(*next == delimiter || (delimiter == kBlanks && *next == '\t'))) {
          return false;
        }
        ++next;
      }
      while (next != end && is_blank(*next)) ++next;
      const char* const cell = next;
      if (layout_.is_loaded(j)) {
        const std::from_chars_result result = read_number(cell, end, values_[j]);
        if (result.ec != std::errc()) return false;
        next = result.ptr;
        has_number = true;
      } else {
        next = std::find_if(cell, end, ends_cell);
        if (next == cell || (*cell > '9' && is_total({cell, next}))) return false;
      }
    }
    while (next != end && is_blank(*next)) ++next;
    if (!has_number || (next != end && !is_line_end(*next))) return false;
    rows_.take_full_row(next - rows_.text().begin());
    return true;
  }

  bool read_record() {
    if (!rows_.take_record()) return false;
    for (Index j = 0; j < rows_.width(); ++j) {
      const bool is_label = !layout_.is_loaded(j) || text_columns_.at(j) != nullptr;
      if (is_label && is_total(rows_.cell(j))) total_row_ = rows_.count();
      if (layout_.is_loaded(j)) values_[j] = value_at(j);
    }
    return true;
  }

  T value_at(Index column) {
    const std::string_view cell = rows_.cell(column);
    if (markers_.match(cell)) return missing_value(column);
    if (TextColumn* text = text_columns_.at(column)) {
      // Among words, None is one more, as in None, Light and Heavy.
      const std::string value(cell);
      if (is_missing(cell) && cell != "None" && !text->has(value)) return missing_value(column);
      return static_cast<T>(text->number_of(value));
    }
    if (const std::optional<T> value = parse_cell<T>(cell, layout_.decimal)) return *value;
    if (const std::optional<bool> truth = parse_boolean(cell)) return *truth ? 1 : 0;
    if (!is_missing(cell)) fail(place_of(column), fault_of(cell));
    return missing_value(column);
  }

  T missing_value(Index column) const {
    if (std::is_integral_v<T>) {
      fail(place_of(column), "the value is missing, and an int cannot be NaN; ",
           R"(give opts.dtype = "double")");
    }
    return std::numeric_limits<T>::quiet_NaN();
  }

  std::string place_of(Index column) const {
    return join("line ", rows_.record().start.line, ", column ", column + 1,
                layout_.names ? join(" (", excerpt((*layout_.names)[column]), "): ") : ": ");
  }

  // Why the cell is not a number, and which options would help.
  std::string fault_of(std::string_view cell) const {
    if (parse_cell<double>(cell, layout_.decimal)) {
      return join(excerpt(cell), " does not fit the dtype ", kDTypeOf<T>,
                  R"(; give opts.dtype = "double")");
    }
    if (parse_cell<double>(cell, layout_.decimal == '.' ? ',' : '.')) {
      return join(excerpt(cell), " is not a number where the decimal mark is \"",
                  std::string(1, layout_.decimal), "\"; opts.decimal sets the mark");
    }
    const std::string_view selection = "; opts.columns selects the columns to load";
    if (has_grouped_digits(cell)) {
      return join(excerpt(cell), " is not a number; thousands separators and dates are not read",
                  selection);
    }
    std::string fault = join(number_fault(cell, kDTypeOf<T>), selection);
    if (rows_.count() == 1 && !layout_.names) {
      fault += ", and opts.header = true makes this line the header";
    } else if (rows_.count() == 1 && !has_number(rows_.record())) {
      fault +=
          join(", and opts.skip = ", rows_.record().start.line - 1, " makes this line the header");
    } else if (is_total(cell) || !has_number(rows_.record())) {
      fault += join(", and opts.max_rows = ", rows_.count() - 1, " stops above this line");
    }
    return join(fault, "; opts.missing = {", excerpt(cell), "} reads it as NaN; ",
                has_categories_ ? "a table as opts.categories lists the text columns"
                                : "opts.categories = true numbers a column of text");
  }

  Rows& rows_;
  const CsvLayout& layout_;
  MissingMarkers markers_;
  TextColumns& text_columns_;
  bool has_categories_;
  bool tries_plain_;
  std::vector<T> values_;
  Index total_row_ = -1;
};

}  // namespace lumat::io
