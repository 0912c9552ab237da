// Finds what separates the cells of a CSV file.
#pragma once

#include "matrix/io/csv/layout.h"

namespace lumat::io {

inline constexpr std::string_view kDelimiters = "\t;,|";

char find_delimiter(const Cursor& start, const CsvOptions& options);

}  // namespace lumat::io
