#include "matrix/ops/rearrange/rearrange.h"

namespace lumat::ops {
namespace {

Matrix concat(std::span<const Matrix> parts, Index Shape::*growing, Index Shape::*shared,
              const char* shared_name) {
  if (parts.empty()) fail("the list is empty, so the result has no shape");
  Shape shape{};
  shape.*shared = parts[0].shape().*shared;
  for (const Matrix& part : parts) {
    check_same_placement(parts[0], part);
    if (part.shape().*shared != shape.*shared) {
      fail(shared_name, " counts differ: matrix 1 is ", parts[0].shape(), " and matrix ",
           &part - parts.data() + 1, " is ", part.shape());
    }
    shape.*growing = size_product(shape.*growing + part.shape().*growing, 1);
  }
  Matrix result(shape, parts[0].placement());
  Shape corner{};
  for (const Matrix& part : parts) {
    copy(result.block(corner.rows, corner.cols, part.shape()), part);
    corner.*growing += part.shape().*growing;
  }
  return result;
}

}  // namespace

Matrix trans(Target out, const Matrix& a) {
  return produce(out, {a.cols(), a.rows()}, a.placement(), reading(a), [&](const Matrix& result) {
    const bool keeps_order = (a.rows() == 1 || a.cols() == 1) && a.gap_free();
    if (keeps_order) return copy(result, a.reshaped(result.shape()));
    a.kernels().transpose(result.view(), a.view());
  });
}

Matrix concat_rows(std::span<const Matrix> parts) {
  return concat(parts, &Shape::rows, &Shape::cols, "column");
}

Matrix concat_cols(std::span<const Matrix> parts) {
  return concat(parts, &Shape::cols, &Shape::rows, "row");
}

Matrix expand_frm(Target out, const Matrix& a, Index context) {
  const Shape shape{a.rows(), size_product(2 * context + 1, a.cols())};
  return produce(out, shape, a.placement(), reading(a), [&](const Matrix& result) {
    a.kernels().expand_frames(result.view(), a.view(), context);
  });
}

Matrix rearrange_frm(Target out, const Matrix& a, Index step) {
  if (step == 0 || a.cols() % step != 0) {
    fail("step must divide the ", a.cols(), " columns, got ", step);
  }
  return produce(out, a.shape(), a.placement(), reading(a), [&](const Matrix& result) {
    a.kernels().rearrange_frames(result.view(), a.view(), step);
  });
}

}  // namespace lumat::ops
