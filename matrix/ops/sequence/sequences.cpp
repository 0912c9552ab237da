#include "matrix/ops/sequence/sequences.h"

#include <algorithm>

#include "matrix/ops/copy.h"

namespace lumat::ops {

std::vector<Index> sequence_starts(const Lengths& lengths, Index rows, std::string_view name) {
  if (!lengths) return {0, rows};
  std::vector<Index> starts{0};
  for (const Index length : *lengths) {
    if (length > kMaxSize - starts.back()) fail(name, " add up to more than 2^48");
    starts.push_back(starts.back() + length);
  }
  if (starts.back() != rows) {
    fail(name, " add up to ", starts.back(), ", but there are ", rows, " rows");
  }
  return starts;
}

Matrix int_row(std::span<const Index> numbers, Device& device) {
  const Matrix row({1, static_cast<Index>(numbers.size())}, {DType::int64, &Device::cpu()});
  std::copy(numbers.begin(), numbers.end(), row.data<Index>());
  return to(row, {DType::int64, &device});
}

}  // namespace lumat::ops
