// Lua's arithmetic operators on matrices.
#include "kernels/common/elementwise/formula_table.h"
#include "matrix/binding/call.h"
#include "matrix/ops/product/product.h"

namespace lumat::binding {
namespace {

std::array<ops::Input, 2> operands(const Call& call) {
  return {call.argument(1, "the left operand").matrix_or_number(),
          call.argument(2, "the right operand").matrix_or_number()};
}

template <Formula kFormula>
int elementwise(Call& call) {
  return call.push(ops::map(nullptr, kFormula, operands(call)));
}

int times(Call& call) {
  const auto [a, b] = operands(call);
  if (a.matrix == nullptr || b.matrix == nullptr) return elementwise<Formula::mul_elem>(call);
  return call.push(ops::mul(nullptr, *a.matrix, *b.matrix, {.alpha = 1}, call.factors()));
}

int power(Call& call) {
  const Matrix& base = call.argument(1, "the base").matrix();
  return call.push(ops::pow(nullptr, base, call.argument(2, "the exponent").number()));
}

constexpr Function kOperators[] = {
    {"__add", 2, elementwise<Formula::plus>},
    {"__sub", 2, elementwise<Formula::minus>},
    {"__mul", 2, times},
    {"__div", 2, elementwise<Formula::div_elem>},
    {"__pow", 2, power},
    {"__unm", 2, [](Call& call) { return call.push(ops::negate(call.self())); }},
};

}  // namespace

void enter_operators(lua_State* lua) { enter_functions(lua, Table::matrix_metatable, kOperators); }

}  // namespace lumat::binding
