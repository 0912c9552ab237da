#include "matrix/print.h"

#include <algorithm>

#include "matrix/ops/copy.h"

namespace lumat {
namespace {

constexpr Index kShownInFull = 10;
constexpr Index kShownAtEachEnd = 4;
constexpr Index kGap = -1;
constexpr int kDigits = 6;

std::vector<Index> shown_positions(Index count) {
  std::vector<Index> positions;
  for (Index i = 0; i < count; ++i) {
    if (count > kShownInFull && i == kShownAtEachEnd) {
      positions.push_back(kGap);
      i = count - kShownAtEachEnd;
    }
    positions.push_back(i);
  }
  return positions;
}

std::string element_text(const Matrix& matrix, Index i, Index j) {
  if (i == kGap || j == kGap) return "...";
  if (matrix.dtype() == DType::int64) {
    return to_text(*ops::to_host(matrix.block(i, j, {1, 1})).data<Index>());
  }
  const double value = ops::element(matrix, i, j);
  if (std::isnan(value)) return "nan";
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::general, kDigits).ptr};
}

}  // namespace

std::string printed(const Matrix& matrix) {
  std::string heading =
      join(matrix.shape(), " ", matrix.dtype(), " matrix on ", matrix.device().name());
  if (matrix.empty()) return heading;

  const std::vector<Index> rows = shown_positions(matrix.rows());
  std::vector<std::string> lines(rows.size());
  for (const Index j : shown_positions(matrix.cols())) {
    std::vector<std::string> cells;
    std::size_t width = 0;
    for (const Index i : rows) {
      width = std::max(width, cells.emplace_back(element_text(matrix, i, j)).size());
    }
    for (std::size_t k = 0; k < lines.size(); ++k) {
      lines[k].append(2 + width - cells[k].size(), ' ').append(cells[k]);
    }
  }
  for (const std::string& line : lines) heading.append("\n").append(line);
  return heading;
}

}  // namespace lumat
