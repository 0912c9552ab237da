// mul and linear, and the fused forms that the models' blocks and the gradient rules use.
#include "matrix/ops/product/product.h"

#include "kernels/common/elementwise/formula_table.h"
#include "matrix/binding/catalogue.h"
#include "matrix/binding/quantized/quantized.h"
#include "matrix/ops/product/linear.h"
#include "matrix/ops/product/linear_grad.h"

namespace lumat::binding {
namespace {

Matrix mul(const Operands& x) {
  static constexpr std::array<std::string_view, 2> kTransposes{"N", "T"};
  const auto transposed = [](const Argument& flag) {
    return flag.given() && flag.choice(kTransposes) == 1;
  };
  return ops::mul(x.out(), x.matrix(0), x.matrix(1),
                  {x.parameter(0).number_or(1), x.parameter(1).number_or(0),
                   transposed(x.parameter(2)), transposed(x.parameter(3))},
                  x.call().factors());
}

Matrix linear_with(const Call& call, ops::Target out, const Matrix& x, const Argument& weight,
                   const ops::LinearSteps& steps) {
  if (weight.is_matrix()) return ops::linear(out, x, weight.matrix(), steps, call.factors());
  return ops::linear(out, x, read_quantized(call, weight), steps, call.factors());
}

Matrix linear(const Operands& x) {
  return linear_with(x.call(), x.out(), x.matrix(), x.raw_input(1),
                     {x.parameter(0).matrix_or_null()});
}

// fused_linear(x, weight, bias?, activation?, factor?, addend?)
int fused_linear(Call& call) {
  static constexpr std::array<std::string_view, 5> kNames{"gelu", "gelu_tanh", "relu", "silu",
                                                          "tanh"};
  static constexpr std::array kActivations{Formula::gelu, Formula::gelu_tanh, Formula::relu,
                                           Formula::silu, Formula::tanh};
  const Argument name = call.argument(4, "the activation");
  const ops::LinearSteps steps{
      call.argument(3, "bias").matrix_or_null(),
      name.given() ? std::optional(kActivations[name.choice(kNames)]) : std::nullopt,
      call.argument(5, "the factor").matrix_or_null(),
      call.argument(6, "the addend").matrix_or_null()};
  return call.push(linear_with(call, nullptr, call.argument(1, "x").matrix(),
                               call.argument(2, "weight"), steps));
}

// activated_input_grad(grad, weight, the name of an activation's gradient, its second operand)
int activated_input_grad(Call& call) {
  static constexpr std::array<std::string_view, 6> kNames{
      "gelu_grad", "gelu_tanh_grad", "relu_grad", "sigmoid_grad", "silu_grad", "tanh_grad"};
  static constexpr std::array kGradients{Formula::gelu_grad, Formula::gelu_tanh_grad,
                                         Formula::relu_grad, Formula::sigmoid_grad,
                                         Formula::silu_grad, Formula::tanh_grad};
  return call.push(ops::activated_input_grad(
      call.argument(1, "grad").matrix(), call.argument(2, "weight").matrix(),
      kGradients[call.argument(3, "the formula").choice(kNames)],
      call.argument(4, "the operand").matrix(), call.factors()));
}

// weight_grad(grad, x) may have the sums of grad's columns as a second result.
int weight_grad(Call& call) {
  auto [of_weight, sums] = ops::weight_grad(call.argument(1, "grad").matrix(),
                                            call.argument(2, "x").matrix(), call.factors());
  return sums ? call.push(std::move(of_weight), std::move(*sums)) : call.push(std::move(of_weight));
}

constexpr Function kProductInternal[] = {
    {"fused_linear", 6, fused_linear},
    {"activated_input_grad", 4, activated_input_grad},
    {"weight_grad", 2, weight_grad},
};

}  // namespace

Operations product_operations() {
  return {returning("mul", "a, b", "alpha?, beta?, ta?: Transpose, tb?: Transpose", mul),
          returning("linear", "x, weight: Weight", "bias?: Matrix", linear)};
}

void enter_product(lua_State* lua) { enter_functions(lua, Table::internal, kProductInternal); }

}  // namespace lumat::binding
