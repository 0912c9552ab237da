// Batch normalization, and the native step of its gradient.
#include "matrix/ops/normalize/batch_norm.h"

#include "matrix/binding/catalogue.h"

namespace lumat::binding {
namespace {

int batch_norm(const Operands& x) {
  ops::BatchNormed normed =
      ops::batch_norm(x.matrix(), x.parameter(0).matrix(), x.parameter(1).matrix(),
                      x.parameter(2).number_or(ops::kBatchNormEpsilon),
                      x.parameter(3).matrix_or_null(), x.parameter(4).matrix_or_null());
  return x.call().push(std::move(normed.result), std::move(normed.moments));
}

int batch_norm_grad(Call& call) {
  ops::BatchNormGradients gradients = ops::batch_norm_grad(
      call.argument(1, "grad").matrix(), call.argument(2, "x").matrix(),
      call.argument(3, "gain").matrix(), call.argument(4, "moments").matrix(),
      {call.argument(5, "eps").number_or(ops::kBatchNormEpsilon),
       call.argument(6, "moments_are_of_x").boolean(), call.argument(7, "wants_x").boolean()});
  return call.push(std::move(gradients.x), std::move(gradients.gain), std::move(gradients.bias));
}

}  // namespace

Operations batch_norm_operations() {
  return {
      {"batch_norm", "x", "gain: Matrix, bias: Matrix, eps?, mean?: Matrix, var?: Matrix",
       "result, moments", Kind::without_out, batch_norm},
  };
}

void enter_batch_norm(lua_State* lua) {
  static constexpr Function kGradient{"batch_norm_grad", 7, batch_norm_grad};
  enter_function(lua, Table::internal, kGradient);
}

}  // namespace lumat::binding
