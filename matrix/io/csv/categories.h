// Numbers the values of text columns.
#pragma once

#include <unordered_map>

#include "matrix/io/csv/layout.h"

namespace lumat::io {

// The loaded columns that hold text, with no values yet. It takes a pass over the whole file, since
// a column may start with numbers.
Categories find_text_columns(InputFile& file, const CsvOptions& options);

class TextColumn {
 public:
  TextColumn(Column key, const std::vector<std::string>& known);

  bool has(const std::string& value) const { return numbers_.contains(value); }
  // From 1. A new value gets the next number.
  Index number_of(const std::string& value);

 private:
  friend class TextColumns;

  Column key_;
  std::vector<std::string> values_;
  std::unordered_map<std::string, Index> numbers_;
};

class TextColumns {
 public:
  // Ignores the columns that the table lacks, as a test set lacks the labels.
  TextColumns(const Categories& known, const CsvLayout& layout);

  bool empty() const { return by_position_.empty(); }
  // Null for a column of numbers.
  TextColumn* at(Index position) {
    const auto found = by_position_.find(position);
    return found != by_position_.end() ? &found->second : nullptr;
  }
  Categories categories() const;

 private:
  std::map<Index, TextColumn> by_position_;
};

}  // namespace lumat::io
