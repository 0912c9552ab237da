// What a kernel written in Lua can do beside the formulas. It is included after formulas.inc.

namespace formulas {

LUMAT_FORMULA sin(V a) { return math::sin(a); }
LUMAT_FORMULA cos(V a) { return math::cos(a); }
LUMAT_FORMULA erf(V a) { return math::erf(a); }
LUMAT_FORMULA floor(V a) { return math::floor(a); }

// `pow` for an exponent that nobody has checked.
LUMAT_FORMULA power(V a, V p) {
  return select(p == V(0), V(1), select(math::is_nan(p), p, pow(a, p)));
}

}  // namespace formulas
