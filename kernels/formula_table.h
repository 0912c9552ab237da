// The list of elementwise formulas. A row here and a function of the same name in formulas.inc make
// a kernel on every device and, for a public row, the three Lua forms.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// X(name, inputs, parameters, domain)
#define LUMAT_PUBLIC_FORMULAS(X)             \
  X(exp, "a", "", reals)                     \
  X(log, "a", "", reals)                     \
  X(sqrt, "a", "", reals)                    \
  X(abs, "a", "", reals)                     \
  X(sigmoid, "a", "", reals)                 \
  X(tanh, "a", "", reals)                    \
  X(relu, "a", "", reals)                    \
  X(gelu, "a", "", reals)                    \
  X(gelu_tanh, "a", "", reals)               \
  X(softplus, "a", "", reals)                \
  X(mul_elem, "a, b", "", reals)             \
  X(div_elem, "a, b", "", reals)             \
  X(maximum, "a, b", "", reals)              \
  X(minimum, "a, b", "", reals)              \
  X(eq, "a, b", "", comparison)              \
  X(ne, "a, b", "", comparison)              \
  X(lt, "a, b", "", comparison)              \
  X(le, "a, b", "", comparison)              \
  X(gt, "a, b", "", comparison)              \
  X(ge, "a, b", "", comparison)              \
  X(sigmoid_grad, "err, output", "", reals)  \
  X(tanh_grad, "err, output", "", reals)     \
  X(relu_grad, "err, output", "", reals)     \
  X(gelu_grad, "err, input", "", reals)      \
  X(gelu_tanh_grad, "err, input", "", reals) \
  X(log_grad, "err, input", "", reals)

// These serve operations that check their parameters or choose among formulas.
#define LUMAT_INTERNAL_FORMULAS(X)                 \
  X(identity, "a", "", any)                        \
  X(plus, "a, b", "", any)                         \
  X(minus, "a, b", "", any)                        \
  X(scale, "a", "factor", reals)                   \
  X(weighted_sum, "a, b", "alpha, beta", reals)    \
  X(square, "a", "", reals)                        \
  X(pow, "a", "p", reals)                          \
  X(clamp, "a", "lo, hi", reals)                   \
  X(where, "cond, a, b", "", reals)                \
  X(rescale, "a, centre, gain, offset", "", reals) \
  X(rescale_exp, "a, centre, gain", "", reals)     \
  X(is_bad_index, "a", "limit", reals)

#define LUMAT_FORMULAS(X) LUMAT_PUBLIC_FORMULAS(X) LUMAT_INTERNAL_FORMULAS(X)

namespace lumat {

#define LUMAT_ENUMERATOR(name, inputs, parameters, domain) name,
enum class Formula : std::uint8_t { LUMAT_FORMULAS(LUMAT_ENUMERATOR) };
#undef LUMAT_ENUMERATOR

// A comparison also takes int inputs, and then the operation's result is float.
enum class Domain : std::uint8_t { reals, any, comparison };

// The number of names in a list such as "a, b".
constexpr int count_names(std::string_view names) {
  int count = names.empty() ? 0 : 1;
  for (const char letter : names) count += letter == ',' ? 1 : 0;
  return count;
}

struct FormulaInfo {
  const char* name;
  const char* inputs;
  const char* parameters;
  Domain domain;
};

#define LUMAT_INFO(name, inputs, parameters, domain) \
  FormulaInfo{#name, inputs, parameters, Domain::domain},
inline constexpr std::array kFormulas{LUMAT_FORMULAS(LUMAT_INFO)};
#undef LUMAT_INFO

constexpr const FormulaInfo& info(Formula formula) {
  return kFormulas[static_cast<std::size_t>(formula)];
}

}  // namespace lumat
