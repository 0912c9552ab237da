// Tells the titles, the header and the data of a CSV file apart.
#pragma once

#include "matrix/io/csv/sample.h"

namespace lumat::io {

// Sets the names, the width and the start of the data, and returns the sample's rows of data.
std::span<const Record> find_data(const Records& sample, const CsvOptions& options,
                                  Splitter& splitter, CsvLayout& layout);

}  // namespace lumat::io
