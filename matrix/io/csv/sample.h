// The first lines of a CSV file, from which its layout is worked out.
#pragma once

#include "matrix/io/csv/layout.h"

namespace lumat::io {

using Records = std::vector<Record>;

bool holds_sample(Cursor cursor);
bool is_sample_complete(std::size_t lines, const Cursor& start, const Cursor& now);
// The first records that are neither blank nor comments.
Records take_sample(const Cursor& start, Splitter& splitter);

// With either decimal mark.
std::optional<double> value_of(std::string_view cell);
bool is_text(std::string_view cell);

}  // namespace lumat::io
