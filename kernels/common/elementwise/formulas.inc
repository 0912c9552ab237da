// Every elementwise formula, once for all devices. V is one number on a GPU and a vector of them on
// the CPU. A back end includes this file where it has defined LUMAT_FORMULA and, for its V,
// arithmetic, comparisons and the namespace `math`.

namespace formulas {

using math::abs;
using math::cos;
using math::erf;
using math::exp;
using math::floor;
using math::log;
using math::select;
using math::sin;
using math::sqrt;
using math::tanh;

LUMAT_FORMULA identity(V a) { return a; }
LUMAT_FORMULA plus(V a, V b) { return a + b; }
LUMAT_FORMULA minus(V a, V b) { return a - b; }
LUMAT_FORMULA scale(V a, V factor) { return a * factor; }
LUMAT_FORMULA weighted_sum(V a, V b, V alpha, V beta) { return alpha * a + beta * b; }
LUMAT_FORMULA square(V a) { return a * a; }
LUMAT_FORMULA mul_elem(V a, V b) { return a * b; }
LUMAT_FORMULA div_elem(V a, V b) { return a / b; }
LUMAT_FORMULA rescale(V a, V centre, V gain, V offset) { return (a - centre) * gain + offset; }
LUMAT_FORMULA rescale_exp(V a, V centre, V gain) { return exp(a - centre) * gain; }

// A comparison with NaN is false, so each of these picks its branches to let NaN through.
LUMAT_FORMULA maximum(V a, V b) { return select(math::is_nan(a), a, select(a > b, a, b)); }
LUMAT_FORMULA minimum(V a, V b) { return select(math::is_nan(a), a, select(a < b, a, b)); }
LUMAT_FORMULA clamp(V a, V lo, V hi) { return select(a < lo, lo, select(a > hi, hi, a)); }
LUMAT_FORMULA relu(V a) { return select(a < V(0), V(0), a); }

LUMAT_FORMULA where(V cond, V a, V b) { return select(cond == V(0), b, a); }
LUMAT_FORMULA eq(V a, V b) { return select(a == b, V(1), V(0)); }
LUMAT_FORMULA ne(V a, V b) { return select(a == b, V(0), V(1)); }
LUMAT_FORMULA lt(V a, V b) { return select(a < b, V(1), V(0)); }
LUMAT_FORMULA le(V a, V b) { return select(a <= b, V(1), V(0)); }
LUMAT_FORMULA gt(V a, V b) { return lt(b, a); }
LUMAT_FORMULA ge(V a, V b) { return le(b, a); }

// In a kernel written in Lua, nobody has checked the exponent.
LUMAT_FORMULA pow(V a, V p) {
  return select(p == V(0), V(1), select(math::is_nan(p), p, math::pow(a, p)));
}

// exp(-|a|) cannot overflow, and keeps the tiny results of very negative inputs.
LUMAT_FORMULA sigmoid(V a) {
  const V small = exp(-abs(a));
  return select(a < V(0), small, V(1)) / (V(1) + small);
}

// a·sigmoid(a). The exponential is taken in halves, since alone it would be subnormal before the
// product is. Below -1500 the result is 0 in any dtype; stopping there keeps -inf from giving NaN.
LUMAT_FORMULA silu(V a) {
  const V x = select(a < V(-1500), V(-1500), a);
  const V root = exp(V(-0.5) * abs(x));
  return select(x < V(0), x * root * root, x) / (V(1) + root * root);
}

// max(a, 0) + log(1 + small), where the last term gives back what rounding took from the sum.
LUMAT_FORMULA softplus(V a) {
  const V small = exp(-abs(a));
  const V sum = V(1) + small;
  return relu(a) + (log(sum) + (small - (sum - V(1))) / sum);
}

// Below -40 both forms of GELU are 0 in any dtype; stopping there keeps -inf from giving NaN.
LUMAT_FORMULA above_gelu_floor(V a) { return select(a < V(-40), V(-40), a); }

// a·Φ(a), through erfc so that the negative tail does not cancel.
LUMAT_FORMULA gelu(V a) {
  const V x = above_gelu_floor(a);
  return V(0.5) * x * math::erfc(x * V(-0.70710678118654752));
}

// a·(1 + tanh(u))/2 = a·sigmoid(2u), with u = sqrt(2/π)·(a + 0.044715·a³).
LUMAT_FORMULA gelu_tanh(V a) {
  const V x = above_gelu_floor(a);
  return x * sigmoid(V(1.5957691216057307) * x * (V(1) + V(0.044715) * x * x));
}

// What does not reach the loss has the gradient 0, even where its derivative is infinite or NaN.
LUMAT_FORMULA unless_unused(V grad, V result) { return select(grad == V(0), V(0), result); }

LUMAT_FORMULA mul_grad(V grad, V factor) {
  return unless_unused(grad, unless_unused(factor, grad * factor));
}
LUMAT_FORMULA sigmoid_grad(V grad, V output) {
  return unless_unused(grad, grad * output * (V(1) - output));
}
LUMAT_FORMULA tanh_grad(V grad, V output) {
  return unless_unused(grad, grad * (V(1) - output) * (V(1) + output));
}
LUMAT_FORMULA relu_grad(V grad, V output) { return select(output <= V(0), V(0), grad); }
LUMAT_FORMULA log_grad(V grad, V input) { return unless_unused(grad, grad / input); }

// Φ(x) + x·φ(x), in terms of z = -x/√2. Beyond ±40 the derivative of either form is 0 or 1, and
// infinities would give NaN. The CPU's erfc takes the same exponential, which is computed once.
LUMAT_FORMULA gelu_grad(V grad, V input) {
  const V z = clamp(input, V(-40), V(40)) * V(-0.70710678118654752);
  const V cumulative = V(0.5) * math::erfc(z);
  return unless_unused(
      grad, grad * (cumulative - V(0.56418958354775629) * z * math::exp_of_nonpositive(-z * z)));
}

LUMAT_FORMULA gelu_tanh_grad(V grad, V input) {
  const V x = clamp(input, V(-40), V(40));
  const V scaled = V(1.5957691216057307) * x;
  const V gate = sigmoid(scaled * (V(1) + V(0.044715) * x * x));
  return unless_unused(
      grad, grad * gate * (V(1) + (V(1) - gate) * scaled * (V(1) + V(0.134145) * x * x)));
}

LUMAT_FORMULA silu_grad(V grad, V input) {
  const V x = clamp(input, V(-1500), V(1500));
  const V gate = sigmoid(x);
  return unless_unused(grad, grad * gate * (V(1) + (V(1) - gate) * x));
}

// Code that is compiled at run time calls formulas by name, and goes without the table.
#ifdef LUMAT_FORMULAS

// A type for each row of the table, to instantiate kernels with.
#define LUMAT_FORMULA_TYPE(name, inputs, parameters, ...)                    \
  struct name##_formula {                                                    \
    static constexpr int kInputs = count_names(inputs);                      \
    static constexpr int kParameters = count_names(parameters);              \
    LUMAT_FORMULA of(V first, auto... rest) { return name(first, rest...); } \
  };
LUMAT_FORMULAS(LUMAT_FORMULA_TYPE)
#undef LUMAT_FORMULA_TYPE

// Calls action.operator()<F>() with the type of the formula, which must be defined for T.
template <class T, class Action>
void with_type_of(Formula formula, Action action) {
#define LUMAT_CASE(name, inputs, parameters, domain, visibility)             \
  case Formula::name:                                                        \
    if constexpr (is_real(kDTypeOf<T>) || Domain::domain != Domain::reals) { \
      return action.template operator()<name##_formula>();                   \
    }                                                                        \
    break;
  switch (formula) { LUMAT_FORMULAS(LUMAT_CASE) }  // NOLINT(bugprone-branch-clone)
#undef LUMAT_CASE
  fail(info(formula).name, " has no kernel for the dtype ", traits(kDTypeOf<T>).name);
}

#endif

}  // namespace formulas
