// Finds the columns that the options name.
#pragma once

#include <unordered_map>

#include "matrix/io/csv/layout.h"

namespace lumat::io {

class NameIndex {
 public:
  static constexpr Index kNone = -1;
  static constexpr Index kSeveral = -2;

  explicit NameIndex(const std::vector<std::string>& names);

  // The position of the name as it is written, or else in another letter case.
  Index find(const std::string& name) const;

 private:
  std::unordered_map<std::string, Index> exact_;
  std::unordered_map<std::string, Index> lowercase_;
};

void select_columns(const CsvOptions& options, CsvLayout& layout);

}  // namespace lumat::io
