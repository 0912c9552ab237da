// Packed sequences: the rows of a batch's sequences follow each other, without padding.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "matrix/matrix.h"

namespace lumat::ops {

// The rows of each sequence. None means that all rows are one sequence.
using Lengths = std::optional<std::vector<Index>>;

// The first row of each sequence, from 0, and then `rows`. Fails unless the lengths add up to that.
// `name` is for the error.
std::vector<Index> sequence_starts(const Lengths& lengths, Index rows,
                                   std::string_view name = "lengths");

// The numbers as an int row on the device, for a kernel to read. It does not wait.
Matrix int_row(std::span<const Index> numbers, Device& device);

}  // namespace lumat::ops
