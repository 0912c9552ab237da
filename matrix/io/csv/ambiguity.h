// Refuses a table whose top can be read in two ways, and names the option that decides.
#pragma once

#include "matrix/io/csv/layout.h"

namespace lumat::io {

// Whether the line has a word above a column of values.
bool names_values(const Record& line, Records below);
// Whether the line is 0, 1, 2 and so on, as pandas names the columns of a frame without names.
bool has_default_names(const Record& line);
// Whether it is so, and the rows below do not make it look like one of them.
bool may_be_default_names(const Record& line, Records below);
// Whether the first of the rows may name the columns of the others.
bool may_be_header(Records rows);

// Each checks the line that is about to be taken as a title, as the header or as the first row.
void check_title(const Record& title, Records rows, bool has_header, char delimiter,
                 const CsvOptions& options);
void check_header(const Record& header, Records rows);
void check_first_row(Records rows, const CsvOptions& options);

}  // namespace lumat::io
