#include "matrix/io/csv/csv.h"

#include <algorithm>
#include <limits>

#include "matrix/io/csv/layout.h"
#include "matrix/io/output_file.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

// A first pass, which also makes sure that the file is text.
Index count_lines(InputFile& file) {
  constexpr std::size_t kNone = std::string_view::npos;
  Index lines = 1;
  TextWindow window(file);
  for (std::string_view text; window.extend(text); text = {}) {
    if (text.find('\0') != kNone) fail(kZeroByteInText);
    for (std::size_t i = text.find('\n'); i != kNone; i = text.find('\n', i + 1)) ++lines;
    for (std::size_t i = text.find('\r'); i != kNone; i = text.find('\r', i + 1)) {
      if (!text.substr(i).starts_with("\r\n")) ++lines;
    }
  }
  return lines;
}

bool has_grouped_digits(std::string_view cell) {
  return cell.size() > 4 &&
         trimmed(cell, "+-").find_first_not_of("0123456789.,' \xC2\xA0") == std::string_view::npos;
}

template <class T>
class RowReader {
 public:
  RowReader(TextWindow& window, const CsvLayout& layout)
      : window_(window),
        layout_(layout),
        splitter_(layout.delimiter),
        cursor_(layout.data),
        is_wanted_(layout.width, layout.selected ? 0 : 1),
        values_(layout.width),
        used_(layout.names ? Record{.cells = *layout.names}.filled() : 0),
        shortest_{layout.width, 0} {
    if (!layout.selected) return;
    for (const Index column : *layout.selected) is_wanted_[column] = 1;
  }

  // Reads the next row into values(), or returns false at the end.
  bool next() {
    while (!cursor_.at_end() || window_.extend(cursor_.rest)) {
      if ((layout_.decimal == '.' && read_plain_line()) || read_record()) {
        is_first_row_ = false;
        return true;
      }
    }
    return false;
  }

  const std::vector<T>& values() const { return values_; }
  // The columns up to the last that has a name or a value.
  Index used() const { return used_; }

  void check_shortest_row(Index needed) const {
    if (shortest_.cells < needed) reject_length(shortest_.line, shortest_.cells);
  }

 private:
  // The quick way, for a line of the full length with no quotes and a number in every wanted cell.
  bool read_plain_line() {
    const char delimiter = layout_.delimiter;
    const char* next = cursor_.rest.begin();
    const char* const end = cursor_.rest.end();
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
      if (is_wanted_[j] != 0) {
        const std::from_chars_result result = read_number(cell, end, values_[j]);
        if (result.ec != std::errc()) return false;
        next = result.ptr;
        has_number = true;
      } else {
        next = std::find_if(cell, end, ends_cell);
        if (next == cell) return false;
      }
    }
    while (next != end && is_blank(*next)) ++next;
    if (!has_number || (next != end && !is_line_end(*next))) return false;
    used_ = layout_.width;
    check_shortest_row(used_);
    cursor_.skip_line(next - cursor_.rest.begin());
    return true;
  }

  // Returns false for a blank line or a comment.
  bool read_record() {
    Cursor start = cursor_;
    const std::string_view line = cursor_.take_line();
    if (line.empty() || is_plain_comment(line)) return false;
    splitter_.split(start, record_);
    const bool has_length_of_row = record_.count() >= used_ && record_.filled() <= layout_.width;
    if (trimmed(line).starts_with('#') && !has_length_of_row && !has_number(record_)) return false;
    while (record_.has_open_quote && window_.extend(start.rest)) splitter_.split(start, record_);
    cursor_ = record_.end;
    if (record_.is_blank()) return false;
    if (record_.has_open_quote) fail("line ", start.line, ": a quote is never closed");
    if (record_.filled() > layout_.width) reject_length(start.line, record_.filled());
    used_ = std::max({used_, record_.filled(), Index{1}});
    // An int cannot wait as NaN to see whether an empty cell at the end is in a column at all.
    const bool drops_end = std::is_integral_v<T> && !layout_.selected;
    const Index cells = drops_end ? std::min(used_, record_.count()) : record_.count();
    if (cells < shortest_.cells) shortest_ = {cells, start.line};
    check_shortest_row(used_);
    for (Index j = 0; j < (drops_end ? used_ : layout_.width); ++j) {
      if (is_wanted_[j] != 0) values_[j] = value_at(j);
    }
    return true;
  }

  T value_at(Index column) const {
    const std::string_view cell =
        column < record_.count() ? std::string_view(record_.cells[column]) : "";
    if (const std::optional<T> value = parse_cell<T>(cell, layout_.decimal)) return *value;
    if (!is_missing(cell) || std::is_integral_v<T>) reject_cell(column, cell);
    return std::numeric_limits<T>::quiet_NaN();
  }

  [[noreturn]] void reject_cell(Index column, std::string_view cell) const {
    const std::string place =
        join("line ", record_.start.line, ", column ", column + 1,
             layout_.names ? join(" (", excerpt((*layout_.names)[column]), "): ") : ": ");
    if (is_missing(cell)) fail(place, "the value is missing, and an int cannot be NaN");
    if (parse_cell<double>(cell, layout_.decimal)) {
      fail(place, excerpt(cell), " does not fit the dtype ", kDTypeOf<T>);
    }
    if (parse_cell<double>(cell, layout_.decimal == '.' ? ',' : '.')) {
      fail(place, excerpt(cell), " is not a number where the decimal mark is \"",
           std::string(1, layout_.decimal), "\"; opts.decimal sets the mark");
    }
    if (has_grouped_digits(cell)) {
      fail(place, excerpt(cell), " is not a number; thousands separators and dates are not read");
    }
    const std::string if_header =
        layout_.names
            ? join(", and opts.skip = ", record_.start.line - 1, " makes this line the header")
            : ", and opts.header = true makes this line the header";
    fail(place, number_fault(cell, kDTypeOf<T>), "; opts.columns selects the columns to load",
         is_first_row_ && !(layout_.names && has_number(record_)) ? if_header : "");
  }

  [[noreturn]] void reject_length(Index line, Index cells) const {
    fail("line ", line, " has ", cells, cells == 1 ? " cell" : " cells", ", but the ",
         layout_.names ? "header" : "first row", " has ", layout_.width);
  }

  TextWindow& window_;
  const CsvLayout& layout_;
  Splitter splitter_;
  Cursor cursor_;
  Record record_;
  std::vector<char> is_wanted_;
  std::vector<T> values_;
  Index used_;
  bool is_first_row_ = true;
  struct {
    Index cells;
    Index line;
  } shortest_;
};

template <class T>
Matrix read_rows(TextWindow& window, const CsvLayout& layout, Index most_rows) {
  const Index cols = layout.selected ? std::ssize(*layout.selected) : layout.width;
  const Matrix matrix({most_rows, cols}, {kDTypeOf<T>, &Device::cpu()});
  RowReader<T> reader(window, layout);
  Index rows = 0;
  for (T* out = matrix.data<T>(); reader.next(); ++rows) {
    if (rows == most_rows) {
      reader.check_shortest_row(layout.width);
      fail("the file changed while being read");
    }
    if (layout.selected) {
      for (const Index column : *layout.selected) *out++ = reader.values()[column];
    } else {
      out = std::copy(reader.values().begin(), reader.values().end(), out);
    }
  }
  return ops::without_gaps(matrix.block(0, 0, {rows, layout.selected ? cols : reader.used()}));
}

ColumnNames names_of(const CsvLayout& layout, Index cols) {
  if (!layout.names) return std::nullopt;
  std::vector<std::string> names;
  for (Index j = 0; j < cols; ++j) {
    names.push_back((*layout.names)[layout.selected ? (*layout.selected)[j] : j]);
  }
  return names;
}

// Always in quotes, which tell a name such as 2024 from a number.
std::string header_line(const std::vector<std::string>& names, char delimiter) {
  std::string line;
  for (const std::string& name : names) {
    if (name.find('\0') != std::string::npos) fail("the name ", excerpt(name), " has a zero byte");
    const std::string text = guarded(name);
    std::string cell(2 * text.size() + 2, '\0');
    cell.resize(csv_write(cell.data(), cell.size(), text.data(), text.size()));
    if (!line.empty()) line += delimiter;
    line += cell;
  }
  return line + '\n';
}

}  // namespace

CsvTable load_csv(const std::string& path, const CsvOptions& options, WantedDType wanted) {
  InputFile file(path);
  if (file.size() == 0) fail("the file is empty");
  const Index lines = count_lines(file);
  TextWindow window(file);
  const CsvLayout layout = find_layout(window, options);
  // A full row takes at least a byte for each cell.
  const Index most_rows = std::min(lines, (file.size() + 1) / std::max(layout.width, Index{1}));
  const Matrix matrix = with_element_type(wanted.value_or(DType::float64), [&]<class T>() {
    return read_rows<T>(window, layout, most_rows);
  });
  return {matrix, names_of(layout, matrix.cols())};
}

void save_csv(const std::string& path, const CsvTable& table, char delimiter) {
  if (table.names && std::ssize(*table.names) != table.matrix.cols()) {
    fail("there are ", table.names->size(), " names for a ", table.matrix.shape(), " matrix");
  }
  const Matrix matrix = ops::to_host(table.matrix);
  OutputFile file(path);
  if (table.names) file.write(header_line(*table.names, delimiter));
  std::string line;
  for (Index i = 0; i < matrix.rows() && matrix.cols() > 0; ++i) {
    line.clear();
    append_row(line, matrix, i, delimiter);
    file.write(line += '\n');
  }
  // A file of no bytes is what a failed export leaves, and does not load.
  if (file.position() == 0) file.write("\n");
  file.commit();
}

}  // namespace lumat::io
