// The part of lumat.load that reads CSV.
#pragma once

#include "matrix/binding/call.h"
#include "matrix/io/csv/csv.h"

namespace lumat::binding {

io::CsvOptions csv_options(const Call& call, const Options& options);

// Pushes the results, and returns their number.
int load_table(const Call& call, const std::string& path, const io::CsvOptions& options,
               io::WantedDType dtype, Device& device);

}  // namespace lumat::binding
