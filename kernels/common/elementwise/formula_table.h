// The list of elementwise formulas. A row here and a function of the same name in formulas.inc make
// a kernel on every device and a step for kernels written in Lua.
#pragma once

#include <array>
#include <string_view>

#include "kernels/error.h"
#include "kernels/parameters.h"

// X(name, inputs, parameters, domain, visibility)
#define LUMAT_FORMULAS(X)                                    \
  X(exp, "a", "", reals, lua)                                \
  X(log, "a", "", reals, lua)                                \
  X(sqrt, "a", "", reals, lua)                               \
  X(abs, "a", "", reals, lua)                                \
  X(sigmoid, "a", "", reals, lua)                            \
  X(tanh, "a", "", reals, lua)                               \
  X(relu, "a", "", reals, lua)                               \
  X(gelu, "a", "", reals, lua)                               \
  X(gelu_tanh, "a", "", reals, lua)                          \
  X(softplus, "a", "", reals, lua)                           \
  X(silu, "a", "", reals, lua)                               \
  X(sin, "a", "", reals, lua)                                \
  X(cos, "a", "", reals, lua)                                \
  X(erf, "a", "", reals, lua)                                \
  X(floor, "a", "", reals, lua)                              \
  X(mul_elem, "a, b", "", reals, lua)                        \
  X(div_elem, "a, b", "", reals, lua)                        \
  X(maximum, "a, b", "", reals, lua)                         \
  X(minimum, "a, b", "", reals, lua)                         \
  X(eq, "a, b", "", comparison, lua)                         \
  X(ne, "a, b", "", comparison, lua)                         \
  X(lt, "a, b", "", comparison, lua)                         \
  X(le, "a, b", "", comparison, lua)                         \
  X(gt, "a, b", "", comparison, lua)                         \
  X(ge, "a, b", "", comparison, lua)                         \
  X(mul_grad, "grad, factor", "", reals, lua)                \
  X(sigmoid_grad, "grad, output", "", reals, lua)            \
  X(tanh_grad, "grad, output", "", reals, lua)               \
  X(relu_grad, "grad, output", "", reals, lua)               \
  X(gelu_grad, "grad, input", "", reals, lua)                \
  X(gelu_tanh_grad, "grad, input", "", reals, lua)           \
  X(silu_grad, "grad, input", "", reals, lua)                \
  X(log_grad, "grad, input", "", reals, lua)                 \
  X(identity, "a", "", any, internal)                        \
  X(plus, "a, b", "", any, internal)                         \
  X(minus, "a, b", "", any, internal)                        \
  X(scale, "a", "factor", reals, internal)                   \
  X(weighted_sum, "a, b", "alpha, beta", reals, internal)    \
  X(square, "a", "", reals, internal)                        \
  X(pow, "a", "p", reals, internal)                          \
  X(clamp, "a", "lo, hi", reals, internal)                   \
  X(where, "cond, a, b", "", reals, internal)                \
  X(rescale, "a, centre, gain, offset", "", reals, internal) \
  X(rescale_exp, "a, centre, gain", "", reals, internal)

namespace lumat {

#define LUMAT_ENUMERATOR(name, ...) name,
enum class Formula : int { LUMAT_FORMULAS(LUMAT_ENUMERATOR) };
#undef LUMAT_ENUMERATOR

// A comparison also takes int inputs, and then the operation's result is float.
enum class Domain : std::uint8_t { reals, any, comparison };

enum class Visibility : std::uint8_t {
  lua,       // an operation, in all three forms, and a function of lumat.fn
  internal,  // serves operations that check their parameters or choose among formulas
};

// The number of names in a list such as "a, b".
constexpr int count_names(std::string_view names) {
  int count = names.empty() ? 0 : 1;
  for (const char letter : names) count += letter == ',' ? 1 : 0;
  return count;
}

struct FormulaInfo {
  Formula formula;
  const char* name;
  const char* inputs;
  const char* parameters;
  Domain domain;
  Visibility visibility;
  int operands;
};

#define LUMAT_INFO(name, inputs, parameters, domain, visibility) \
  FormulaInfo{Formula::name,                                     \
              #name,                                             \
              inputs,                                            \
              parameters,                                        \
              Domain::domain,                                    \
              Visibility::visibility,                            \
              count_names(inputs) + count_names(parameters)},
inline constexpr std::array kFormulas{LUMAT_FORMULAS(LUMAT_INFO)};
#undef LUMAT_INFO

constexpr const FormulaInfo& info(Formula formula) {
  return kFormulas[static_cast<std::size_t>(formula)];
}

}  // namespace lumat
