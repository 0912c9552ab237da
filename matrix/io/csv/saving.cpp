#include "matrix/io/csv/ambiguity.h"
#include "matrix/io/csv/csv.h"
#include "matrix/io/number_text.h"
#include "matrix/io/output_file.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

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

bool first_row_looks_like_names(const Matrix& matrix, char delimiter) {
  std::vector<Record> rows;
  for (Index i = 0; i < std::min<Index>(matrix.rows(), kSampleLines); ++i) {
    std::string line;
    append_row(line, matrix, i, delimiter);
    rows.push_back({.cells = split_record({line}, delimiter).cells});
    if (!has_default_names(rows[0])) return false;
  }
  return may_be_default_names(rows[0], Records(rows).subspan(1));
}

}  // namespace

void save_csv(const std::string& path, const CsvTable& table, char delimiter) {
  if (table.names && std::ssize(*table.names) != table.matrix.cols()) {
    fail("there are ", table.names->size(), " names for a ", table.matrix.shape(), " matrix");
  }
  const Matrix matrix = ops::to_host(table.matrix);
  OutputFile file(path);
  if (table.names) file.write(header_line(*table.names, delimiter));
  // The sign in +0,1 shows that it is not pandas's header, and leaves it an integer.
  if (!table.names && !matrix.empty() && first_row_looks_like_names(matrix, delimiter)) {
    file.write("+");
  }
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
