#include "matrix/io/csv/csv.h"

#include <algorithm>

#include "matrix/io/csv/row_reader.h"
#include "matrix/io/gzip.h"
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

// A row that is labelled "Total" may still be data, so it must also hold some column's sum.
template <class T>
bool ends_in_sums(const Matrix& matrix) {
  const Index last = matrix.rows() - 1;
  for (Index j = 0; j < matrix.cols() && last >= 2; ++j) {
    const auto value = [&](Index i) -> double { return matrix.data<T>()[i * matrix.stride() + j]; };
    double sum = 0;
    for (Index i = 0; i < last; ++i) sum += std::isnan(value(i)) ? 0 : value(i);
    // The sheet may have added up more digits than it saved.
    if (std::abs(value(last) - sum) < 1e-3 * std::abs(sum)) return true;
  }
  return false;
}

template <class T>
Matrix read_rows(TextWindow& window, const CsvLayout& layout, const CsvOptions& options,
                 TextColumns& text_columns, Index most_rows) {
  const Index cols = layout.selected ? std::ssize(*layout.selected) : layout.width;
  const Index row_limit = options.max_rows.value_or(kMaxSize);
  const Shape room{std::min(most_rows, row_limit), cols};
  window.decoded().add(room, kDTypeOf<T>);
  const Matrix matrix(room, {kDTypeOf<T>, &Device::cpu()});
  Rows source(window, layout, options, std::is_integral_v<T> && !layout.selected);
  RowReader<T> reader(source, layout, options, text_columns);
  Index rows = 0;
  for (T* out = matrix.data<T>(); rows < row_limit && reader.next(); ++rows) {
    if (rows == most_rows) {
      source.check_shortest(layout.width);
      fail("the file changed while being read");
    }
    if (layout.selected) {
      for (const Index column : *layout.selected) *out++ = reader.values()[column];
    } else {
      out = std::copy(reader.values().begin(), reader.values().end(), out);
    }
  }
  const Matrix filled = matrix.block(0, 0, {rows, layout.selected ? cols : source.used()});
  if (!options.max_rows && reader.is_labelled_total() && ends_in_sums<T>(filled)) {
    fail("the last row holds totals; opts.max_rows = ", rows - 1, " leaves it out, and ", rows,
         " keeps it");
  }
  return ops::without_gaps(filled);
}

ColumnNames names_of(const CsvLayout& layout, Index cols) {
  if (!layout.names) return std::nullopt;
  std::vector<std::string> names(cols);
  for (Index j = 0; j < cols; ++j) {
    names[j] = (*layout.names)[layout.selected ? (*layout.selected)[j] : j];
  }
  return names;
}

}  // namespace

CsvTable load_csv(const std::string& path, const CsvOptions& options, WantedDType wanted) {
  InputFile file = open_gunzipped(path);
  if (file.size() == 0) fail("the file is empty");
  const Index lines = count_lines(file);
  const Categories categories = options.finds_categories
                                    ? find_text_columns(file, options)
                                    : options.categories.value_or(Categories());
  TextWindow window(file);
  const CsvLayout layout = find_layout(window, options);
  // A full row takes at least a byte for each cell.
  const Index most_rows = std::min(lines, (file.size() + 1) / std::max(layout.width, Index{1}));
  TextColumns text_columns(categories, layout);
  const Matrix matrix = with_parsed_type(wanted.value_or(DType::float64), [&]<class T>() {
    return read_rows<T>(window, layout, options, text_columns, most_rows);
  });
  return {ops::to(matrix, matrix.placement_as(wanted.value_or(matrix.dtype()))),
          names_of(layout, matrix.cols()), text_columns.categories()};
}

}  // namespace lumat::io
