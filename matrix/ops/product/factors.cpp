#include "matrix/ops/product/factors.h"

#include "matrix/ops/copy.h"

namespace lumat::ops {

Precision Factors::precision(const Matrix& x, Index rows) const {
  // Reading the other factor bounds a product of few rows, so rounding would only add to its time.
  constexpr Index kMostUnroundedRows = 16;
  if (x.dtype() != DType::float32) return Precision::full;
  if (allows_bfloat16_ && (rows > kMostUnroundedRows || is_for_gradient_) &&
      x.device().backend().bfloat16_units() != nullptr) {
    return Precision::bfloat16;
  }
  return allows_tf32_ ? Precision::tf32 : Precision::full;
}

Matrix Factors::prepare(const Matrix& matrix, Precision precision) {
  if (precision != Precision::bfloat16 || matrix.device().is_cpu() ||
      matrix.dtype() == DType::bfloat16) {
    return matrix;
  }
  for (const auto& [source, rounded] : copies_) {
    if (source.same_view(matrix)) return rounded;
  }
  const Matrix padded({matrix.rows(), round_up(matrix.cols(), kAlignedBFloat16s)},
                      matrix.placement_as(DType::bfloat16));
  Matrix rounded = padded.block(0, 0, matrix.shape());
  copy(rounded, matrix);
  if (is_for_gradient_ && (kept_storage_ == nullptr || kept_storage_ == matrix.storage()))
    copies_.push_back({matrix, rounded});
  return rounded;
}

}  // namespace lumat::ops
