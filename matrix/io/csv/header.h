// Tells the titles, the header and the data of a CSV file apart.
#pragma once

#include "matrix/io/csv/layout.h"

namespace lumat::io {

// Sets the names, the width and the start of the data, and returns the sample's rows of data.
Records find_data(Records sample, const CsvOptions& options, CsvLayout& layout);

}  // namespace lumat::io
