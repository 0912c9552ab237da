// Tables of numbers as text: CSV, TSV and whitespace-separated.
#pragma once

#include <variant>

#include "matrix/io/common.h"

namespace lumat::io {

using ColumnNames = std::optional<std::vector<std::string>>;

using Column = std::variant<Index, std::string>;  // a number from 1, or a name
// The values of each text column, in the order of their numbers.
using Categories = std::map<Column, std::vector<std::string>>;

// What is not given is told from the text.
struct CsvOptions {
  std::optional<std::vector<Column>> columns;
  std::optional<bool> header;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  Index skip = 0;
  std::optional<Index> max_rows;
  bool keep_empty_rows = false;
  std::vector<std::string> missing;  // besides the usual markers
  bool finds_categories = false;
  std::optional<Categories> categories;  // unless it finds them

  bool has_categories() const { return finds_categories || categories; }
};

struct CsvTable {
  Matrix matrix;
  ColumnNames names;
  Categories categories = {};
};

CsvTable load_csv(const std::string& path, const CsvOptions& options, WantedDType wanted);
void save_csv(const std::string& path, const CsvTable& table, char delimiter);

}  // namespace lumat::io
