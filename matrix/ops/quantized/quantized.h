// Weights in the block formats of kernels/common/quantized/quantized.h.
#pragma once

#include "kernels/common/quantized/quantized.h"
#include "matrix/ops/checks.h"

namespace lumat::ops {

inline constexpr auto kBlockFormatNames = [] {
  std::array<std::string_view, std::size(kBlockFormats)> names;
  for (std::size_t k = 0; k < names.size(); ++k) names[k] = kBlockFormats[k].name;
  return names;
}();

struct QuantizedMatrix {
  // Every block is a whole number of 16-bit words, so a matrix of this dtype holds the bytes. It is
  // only ever copied, viewed by rows and joined, none of which reads the words as numbers.
  static constexpr DType kWordType = DType::float16;

  // Uninitialized.
  QuantizedMatrix(Shape shape, BlockFormat format, Device& device);
  // Fails unless the words fit so many columns.
  QuantizedMatrix(Matrix words, Index cols, BlockFormat format);

  Matrix words;
  Index cols;
  BlockFormat format;

  Shape shape() const { return {words.rows(), cols}; }
  Quantized view() const;
};

QuantizedMatrix quantize(const Matrix& weight, BlockFormat format);
// As floats: all rows, or with `idx` those that it lists.
Matrix dequantize(const QuantizedMatrix& weight, const Matrix* idx = nullptr);

}  // namespace lumat::ops
