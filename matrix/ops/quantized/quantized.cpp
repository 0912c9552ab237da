#include "matrix/ops/quantized/quantized.h"

#include <optional>

#include "matrix/ops/rearrange/indices.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::ops {
namespace {

Index words_of_row(Index cols, BlockFormat format) {
  return traits(format).row_bytes(cols) / element_size(QuantizedMatrix::kWordType);
}

double largest_magnitude(const Matrix& values) {
  return std::max(reduce_to_number(values, Statistic::max),
                  -reduce_to_number(values, Statistic::min));
}

// A block's scale is a half. Infinity and NaN pass, and make their blocks NaN.
void check_within_range(double largest, BlockFormat format) {
  constexpr double kLeast = 1e-6;
  if (largest > largest_in(format) || (largest > 0 && largest < kLeast)) {
    fail("the weight's largest magnitude is ", largest, ", but for ", traits(format).name,
         " it must be from ", kLeast, " to ", largest_in(format), "; scale it, or use bfloat16");
  }
}

}  // namespace

QuantizedMatrix::QuantizedMatrix(Shape shape, BlockFormat its_format, Device& device)
    : QuantizedMatrix({{shape.rows, words_of_row(shape.cols, its_format)}, {kWordType, &device}},
                      shape.cols, its_format) {}

QuantizedMatrix::QuantizedMatrix(Matrix rows, Index count, BlockFormat its_format)
    : words(std::move(rows)), cols(count), format(its_format) {
  if (words.dtype() != kWordType || words.cols() != words_of_row(cols, format) || !words.gap_free())
    fail("the weight is not as lumat.quantize made it");
}

Quantized QuantizedMatrix::view() const {
  return {words.data<std::uint8_t>(), words.rows(), cols, traits(format).row_bytes(cols), format};
}

QuantizedMatrix quantize(const Matrix& weight, BlockFormat format) {
  if (!is_compact(weight.dtype())) check_real(weight.dtype());
  if (!can_quantize_to(format)) {
    fail("lumat reads ", traits(format).name, R"(, but makes only "q8" and "q4")");
  }
  QuantizedMatrix result(weight.shape(), format, weight.device());
  if (weight.empty()) return result;
  // A few rows at a time, which stay in cache, and since weights may be most of the memory.
  const Index at_once = Index{1} << (weight.device().is_cpu() ? 18 : 24);
  const Index step = ceil_div(at_once, weight.cols());
  double largest = 0;
  for (Index row = 0; row < weight.rows(); row += step) {
    const Shape shape{std::min(step, weight.rows() - row), weight.cols()};
    const Matrix floats = to(weight.block(row, 0, shape), weight.placement_as(DType::float32));
    if (const double found = largest_magnitude(floats); std::isfinite(found))
      largest = std::max(largest, found);
    floats.kernels().quantize(result.view().some_rows(row, shape.rows), floats.view());
  }
  check_within_range(largest, format);
  return result;
}

Matrix dequantize(const QuantizedMatrix& weight, const Matrix* idx) {
  std::optional<Matrix> rows;
  if (idx != nullptr) rows = checked_indices(*idx, weight.words.rows(), weight.words.device());
  Matrix result({rows ? rows->size() : weight.words.rows(), weight.cols},
                weight.words.placement_as(DType::float32));
  if (!result.empty())
    result.kernels().dequantize(result.view(), weight.view(), rows ? rows->data<Index>() : nullptr);
  return result;
}

}  // namespace lumat::ops
