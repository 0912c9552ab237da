#include "matrix/ops/fused/fused.h"

#include <algorithm>
#include <utility>

#include "matrix/cuda_library.h"

namespace lumat::ops {
namespace {

Layout real_layout(std::span<const Input> inputs) {
  const Layout layout = broadcast(inputs);
  check_real(layout.placement.dtype);
  size_product(layout.shape.rows, layout.shape.cols);
  return layout;
}

Fused fuse(const Program& program, std::span<const Input> inputs, Shape shape) {
  Fused fused{&program, shape.rows, shape.cols, {}};
  for (std::size_t k = 0; k < inputs.size(); ++k) fused.operands[k] = operand(inputs[k], shape);
  return fused;
}

// Makes one long row of all rows, if every input can be read so.
bool join_rows(Fused& fused) {
  const auto runs_on = [&](const Operand& input) {
    return fused.rows == 1 || input.row_step == input.col_step * fused.cols;
  };
  if (!std::all_of(fused.inputs().begin(), fused.inputs().end(), runs_on)) return false;
  fused.cols *= std::exchange(fused.rows, 1);
  return true;
}

Results results_in(const Matrix& gap_free) { return {gap_free.data(), 1, gap_free.dtype(), 1}; }

void sum_all(const Matrix& total, Fused fused) {
  if (join_rows(fused)) return total.kernels().fused_row_sums(results_in(total), fused);
  const Matrix sums({1, std::min(fused.rows, fused.cols)}, total.placement_as(DType::float64));
  const Kernels& kernels = total.kernels();
  const auto sum_along_longer_side =
      fused.rows <= fused.cols ? kernels.fused_row_sums : kernels.fused_col_sums;
  sum_along_longer_side(results_in(sums), fused);
  sums.kernels().reduce_rows(results_in(total), sums.view(), Reduction::sum);
}

}  // namespace

Matrix fused_map(Target out, const Program& program, std::span<const Input> inputs) {
  const Layout layout = real_layout(inputs);
  Sources sources{{}, true};
  for (const Input& input : inputs) {
    // If `out` overlaps any one input, the result goes through a new matrix.
    const Sources this_input{{input.matrix}, true};
    if (out != nullptr && this_input.endangered_by(*out)) sources = this_input;
  }
  return produce(out, layout.shape, layout.placement, sources, [&](const Matrix& result) {
    Fused fused = fuse(program, inputs, layout.shape);
    const bool is_one_row = result.gap_free() && join_rows(fused);
    const View view = is_one_row ? result.reshaped({1, fused.cols}).view() : result.view();
    result.kernels().fused_map(view, fused);
  });
}

Matrix fused_sum(Axis axis, const Program& program, std::span<const Input> inputs) {
  const Layout layout = real_layout(inputs);
  const Shape shape{axis == Axis::each_row ? layout.shape.rows : 1,
                    axis == Axis::each_col ? layout.shape.cols : 1};
  return produce(nullptr, shape, layout.placement, {}, [&](const Matrix& sums) {
    const Fused fused = fuse(program, inputs, layout.shape);
    if (fused.rows == 0 || fused.cols == 0) return fill(sums, 0);
    if (sums.size() == 1) return sum_all(sums, fused);
    const Kernels& kernels = sums.kernels();
    (axis == Axis::each_row ? kernels.fused_row_sums : kernels.fused_col_sums)(results_in(sums),
                                                                               fused);
  });
}

Index compile_for_cuda(const Program& program, std::span<const Input> inputs, int architecture) {
  const auto [shape, placement] = real_layout(inputs);
  return cuda_compiler().compile(fuse(program, inputs, shape), placement.dtype, architecture);
}

}  // namespace lumat::ops
