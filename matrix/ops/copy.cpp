#include "matrix/ops/copy.h"

#include "kernels/common/elementwise/formula_table.h"
#include "kernels/elements.h"
#include "matrix/ops/checks.h"

namespace lumat::ops {
namespace {

void convert(const Matrix& to, const Matrix& from) {
  from.kernels().convert[static_cast<int>(to.dtype())](to.view(), from.view());
}

// Between the CPU and a GPU, for gap-free matrices of one dtype.
void transfer(const Matrix& to, const Matrix& from) {
  const Index bytes = from.size() * element_size(from.dtype());
  if (from.device().is_cpu()) {
    to.device().backend().upload(to.data(), from.data(), bytes);
  } else {
    from.device().backend().download(to.data(), from.data(), bytes);
  }
}

void copy_across_devices(const Matrix& to, const Matrix& from) {
  const bool between_gpus = !to.device().is_cpu() && !from.device().is_cpu();
  const Matrix source = between_gpus ? to_host(from) : without_gaps(from);
  if (to.gap_free() && to.dtype() == from.dtype()) return transfer(to, source);
  const Matrix arrived(to.shape(), to.placement_as(from.dtype()));
  transfer(arrived, source);
  convert(to, arrived);
}

}  // namespace

void copy(const Matrix& to, const Matrix& from) {
  if (to.shape() != from.shape()) {
    fail("shapes differ: cannot copy ", from.shape(), " into ", to.shape());
  }
  if (to.empty() || to.same_view(from)) return;
  if (&to.device() != &from.device()) return copy_across_devices(to, from);
  convert(to, to.may_overlap(from) ? clone(from) : from);
}

void fill(const Matrix& matrix, double value) {
  check_fits(value, matrix.dtype());
  if (matrix.empty()) return;
  if (is_compact(matrix.dtype())) {
    const Matrix row({1, matrix.cols()}, matrix.placement_as(DType::float64));
    fill(row, value);
    const View repeated{row.data(), matrix.rows(), matrix.cols(), 0, row.dtype()};
    return row.kernels().convert[static_cast<int>(matrix.dtype())](matrix.view(), repeated);
  }
  matrix.kernels().map(matrix.view(), Formula::identity, {{{nullptr, 0, 0, value}}});
}

Matrix clone(const Matrix& matrix) {
  Matrix result(matrix.shape(), matrix.placement());
  copy(result, matrix);
  return result;
}

Matrix to(const Matrix& matrix, Placement placement) {
  if (matrix.placement() == placement) return matrix;
  Matrix result(matrix.shape(), placement);
  copy(result, matrix);
  return result;
}

Matrix to_host(const Matrix& matrix) { return to(matrix, {matrix.dtype(), &Device::cpu()}); }
Matrix without_gaps(const Matrix& matrix) { return matrix.gap_free() ? matrix : clone(matrix); }

double element(const Matrix& matrix, Index i, Index j) {
  return with_element_type(matrix.dtype(), [&]<class T>() {
    T value{};
    matrix.device().backend().download(&value, matrix.data<T>() + i * matrix.stride() + j,
                                       sizeof(T));
    return convert_element<double>(value);
  });
}

}  // namespace lumat::ops
