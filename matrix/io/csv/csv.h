// Tables of numbers as text: CSV, TSV and whitespace-separated.
#pragma once

#include <variant>

#include "matrix/io/common.h"

namespace lumat::io {

using ColumnNames = std::optional<std::vector<std::string>>;

// What is not given is told from the text.
struct CsvOptions {
  using Column = std::variant<Index, std::string>;  // a number from 1, or a name

  std::optional<std::vector<Column>> columns;
  std::optional<bool> header;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  Index skip = 0;
};

struct CsvTable {
  Matrix matrix;
  ColumnNames names;
};

CsvTable load_csv(const std::string& path, const CsvOptions& options, WantedDType wanted);
void save_csv(const std::string& path, const CsvTable& table, char delimiter);

}  // namespace lumat::io
