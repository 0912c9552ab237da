// Sequences and heads, as attention and rope check them and hand them to kernels.
#pragma once

#include <algorithm>

#include "kernels/common/sequence/sequences.h"
#include "matrix/ops/sequence/sequences.h"

namespace lumat::ops {

// Sequences, and the table on the device that they need if their lengths differ.
class SequenceTable {
 public:
  SequenceTable(const Lengths& lengths, Index rows, Device& device, std::string_view name) {
    const std::vector<Index> starts = sequence_starts(lengths, rows, name);
    const Index count = std::ssize(starts) - 1;
    sequences_ = {nullptr, count, rows, rows};
    if (count < 2) return;
    const auto [shortest, longest] = std::ranges::minmax(*lengths);
    sequences_.longest = longest;
    if (shortest == longest) return;
    sequences_.starts = starts_.emplace(int_row(starts, device)).data<Index>();
  }

  const Sequences& sequences() const { return sequences_; }

 private:
  std::optional<Matrix> starts_;
  Sequences sequences_{};
};

inline Index head_size(const char* matrix_name, const Matrix& matrix, const char* name,
                       Index heads) {
  if (matrix.cols() % heads == 0) return matrix.cols() / heads;
  fail(name, " = ", heads, " does not divide the ", matrix.cols(), " columns of ", matrix_name);
}

// Numbers that count from 1, for a kernel.
inline Matrix row_from_zero(std::vector<Index> numbers, Device& device) {
  for (Index& number : numbers) --number;
  return int_row(numbers, device);
}

}  // namespace lumat::ops
