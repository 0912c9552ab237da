// Elementary functions on vectors, valid over the whole range: subnormals, infinities and NaN
// included. Highway's own are not. The polynomials are Chebyshev fits, lowest power first.
#if defined(LUMAT_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_MATH_INL_H
#undef LUMAT_MATH_INL_H
#else
#define LUMAT_MATH_INL_H
#endif

#include <numbers>

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE::math {

using HWY_NAMESPACE::abs;
using HWY_NAMESPACE::is_nan;
using HWY_NAMESPACE::select;

template <class T>
struct Constants;

template <>
struct Constants<float> {
  using Bits = std::int32_t;
  static constexpr int kMantissaBits = 23;
  static constexpr int kBias = 127;
  // ln 2 in two parts; the first is so short that its product with an exponent is exact.
  static constexpr float kLn2High = 0x1.62ep-1F;
  static constexpr float kLn2Low = 3.19461849e-5F;
  static constexpr float kExpLimit = 105;  // beyond it, exp is 0 or infinite
  // (exp(r) - 1 - r) / r² for |r| <= ln(2)/2; the rough one leaves exp a relative error of 4e-7.
  static constexpr std::array kExp{0.5, 0.166665767, 0.0416665542, 0.00836323288, 0.00139262508};
  static constexpr std::array kExpRough{0.49999748, 0.166666307, 0.0418341391, 0.00835724798};
  // erfc(z)·exp(z²) / t in powers of 2t - 1, where t = 3 / (3 + z), until exp(-z²) underflows.
  static constexpr std::array kErfc{0.358002329,  0.294464639,   0.196740454,    0.103490002,
                                    0.0398710496, 0.00894305202, -0.00052355178, -0.000988116063};
  // (atanh(s) - s) / s³ in powers of s².
  static constexpr std::array kAtanh{1. / 3, 1. / 5, 1. / 7, 1. / 9};
};

template <>
struct Constants<double> {
  using Bits = std::int64_t;
  static constexpr int kMantissaBits = 52;
  static constexpr int kBias = 1023;
  static constexpr double kLn2High = 0x1.62e42fep-1;
  static constexpr double kLn2Low = 1.8206359985041462e-9;
  static constexpr double kExpLimit = 746;
  static constexpr std::array kExp{
      0.5000000000000001,    0.16666666666666667,    0.041666666666623821,  0.0083333333333300382,
      0.0013888888917367081, 0.00019841269863171556, 2.4801521057868205e-5, 2.7557268276905696e-6,
      2.7620201591031549e-7, 2.5100472505694996e-8};
  static constexpr std::array kExpRough = kExp;
  static constexpr std::array kErfc{
      0.35800230236277992,     0.29446481772329412,    0.19674278570136101,
      0.10348908730023132,     0.039842587096076098,   0.0089424115402226765,
      -0.00040413888174187513, -0.0010113539823964668, -0.0001827698390222262,
      9.2259138371945676e-5,   3.5853506915226255e-5,  -1.013201499359582e-5,
      -5.8224505716442573e-6,  1.5808509715027269e-6,  9.19637664944641e-7,
      -3.2843011026929344e-7,  -1.3349212680502754e-7, 7.1977843511627909e-8,
      1.4019182490357469e-8,   -1.2341287675014107e-8, -3.9538185318966274e-10,
      9.7271767227096135e-10};
  static constexpr std::array kAtanh{1. / 3,  1. / 5,  1. / 7,  1. / 9,  1. / 11,
                                     1. / 13, 1. / 15, 1. / 17, 1. / 19, 1. / 21};
};

template <class T>
using BitsTag = Tag<typename Constants<T>::Bits>;

// Adding this rounds to a whole number n, and leaves n plus the exponent bias in the low bits.
template <class T>
inline constexpr T kRounder = T(3LL << (Constants<T>::kMantissaBits - 1)) + Constants<T>::kBias;

// Horner's rule on the coefficients kFirst, kFirst + kStep, ... As an argument they would be
// converted to T at run time, in the innermost loop.
template <const auto& kCoefficients, std::size_t kFirst, std::size_t kStep, class T>
HWY_INLINE Vec<T> horner(Vec<T> x) {
  constexpr auto kLowest = static_cast<T>(kCoefficients[kFirst]);
  if constexpr (kFirst + kStep < kCoefficients.size()) {
    return mul_add(horner<kCoefficients, kFirst + kStep, kStep>(x), x, Vec<T>(kLowest));
  } else {
    return Vec<T>(kLowest);
  }
}

// A long chain of dependent steps idles the processor, so even and odd powers go side by side.
template <const auto& kCoefficients, class T>
HWY_INLINE Vec<T> polynomial(Vec<T> x) {
  if constexpr (kCoefficients.size() <= 4) return horner<kCoefficients, 0, 1>(x);
  return mul_add(horner<kCoefficients, 1, 2>(x * x), x, horner<kCoefficients, 0, 2>(x * x));
}

template <class T>
HWY_INLINE Vec<T> sqrt(Vec<T> x) {
  return hn::Sqrt(x.raw);
}

template <class T>
HWY_INLINE Vec<T> floor(Vec<T> x) {
  return hn::Floor(x.raw);
}

// Keeps NaN.
template <class T>
HWY_INLINE Vec<T> at_most(Vec<T> x, T limit) {
  return select(x > Vec<T>(limit), Vec<T>(limit), x);
}

template <class T>
HWY_INLINE Vec<T> within(Vec<T> x, T limit) {
  return select(x < Vec<T>(-limit), Vec<T>(-limit), at_most(x, limit));
}

// 2^n from n + kRounder, for a normal result.
template <class T>
HWY_INLINE Vec<T> power_of_two(Vec<T> rounded) {
  const auto bits = hn::BitCast(BitsTag<T>(), rounded.raw);
  return hn::BitCast(Tag<T>(), hn::ShiftLeft<Constants<T>::kMantissaBits>(bits));
}

// x·2^n in two steps, which reach subnormal and infinite results.
template <class T>
HWY_INLINE Vec<T> times_power_of_two(Vec<T> x, Vec<T> n) {
  const Vec<T> rounder(kRounder<T>);
  const Vec<T> half = mul_add(n, Vec<T>(0.5), rounder);
  return x * power_of_two(half) * power_of_two(n - (half - rounder) + rounder);
}

// x = n·ln 2 + rest, with n whole.
template <class T>
struct Reduced {
  Vec<T> rounded;  // n + kRounder
  Vec<T> n;
  Vec<T> rest;
};

template <class T>
HWY_INLINE Reduced<T> reduce_by_ln2(Vec<T> x) {
  using C = Constants<T>;
  const Vec<T> rounded = mul_add(x, Vec<T>(std::numbers::log2e), Vec<T>(kRounder<T>));
  const Vec<T> n = rounded - Vec<T>(kRounder<T>);
  return {rounded, n, mul_add(n, Vec<T>(-C::kLn2Low), mul_add(n, Vec<T>(-C::kLn2High), x))};
}

template <class T>
HWY_INLINE Vec<T> expm1_near_zero(Vec<T> r) {
  return mul_add(polynomial<Constants<T>::kExp>(r), r * r, r);
}

template <class T>
HWY_INLINE Vec<T> exp(Vec<T> x) {
  const Reduced<T> reduced = reduce_by_ln2(within(x, Constants<T>::kExpLimit));
  return times_power_of_two(expm1_near_zero(reduced.rest) + Vec<T>(1), reduced.n);
}

// Softmax's exponential: only for NaN, or where the result is a normal number.
template <class T>
HWY_INLINE Vec<T> exp_in_range(Vec<T> x) {
  auto [rounded, n, two_step_rest] = reduce_by_ln2(x);
  constexpr bool kOneStepIsEnough = HWY_NATIVE_FMA && sizeof(T) == 4;
  const Vec<T> r = kOneStepIsEnough ? mul_add(n, Vec<T>(-std::numbers::ln2), x) : two_step_rest;
  const Vec<T> power = power_of_two(rounded);
  return mul_add(mul_add(polynomial<Constants<T>::kExpRough>(r), r, Vec<T>(1)), r * power, power);
}

// The same, and also down to -inf, with 0 in place of most subnormal results. Despite the name, it
// serves positive arguments short of overflow too.
template <class T>
HWY_INLINE Vec<T> exp_of_nonpositive(Vec<T> x) {
  // At the floor, the power of two has the bits of 0. x86's maximum keeps a NaN in second place.
  const Vec<T> floor(-Constants<T>::kBias * std::numbers::ln2);
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  x = max_of_numbers(floor, x);
#else
  x = select(x < floor, floor, x);
#endif
  return exp_in_range(x);
}

// tanh |x| = e / (e + 2), with e = exp(2|x|) - 1 formed without cancellation.
template <class T>
HWY_INLINE Vec<T> tanh(Vec<T> x) {
  const Vec<T> magnitude = at_most(abs(x), T{20});
  const Reduced<T> reduced = reduce_by_ln2(magnitude + magnitude);
  const Vec<T> power = power_of_two(reduced.rounded);
  const Vec<T> e = mul_add(expm1_near_zero(reduced.rest), power, power - Vec<T>(1));
  return hn::CopySign((e / (e + Vec<T>(2))).raw, x.raw);
}

// For a finite x > 0, log x = exponent·ln 2 + rest with |rest| <= ln(2)/2.
template <class T>
struct LogParts {
  Vec<T> exponent;
  Vec<T> rest;
};

template <class T>
HWY_INLINE LogParts<T> log_parts(Vec<T> x) {
  using C = Constants<T>;
  using V = Vec<T>;
  const BitsTag<T> integers;
  const auto bits_of = [&](V value) LUMAT_INLINE { return hn::BitCast(integers, value.raw); };
  const Mask<T> subnormal = x < V(std::numeric_limits<T>::min());
  const auto bits = bits_of(select(subnormal, x * V(0x1p64), x));
  // Moving the cut between exponents from 1 to sqrt(1/2) leaves a mantissa near 1.
  const auto moved = hn::Add(bits, hn::Sub(bits_of(V(1)), bits_of(V(std::numbers::sqrt2 / 2))));
  const auto exponent_bits = hn::And(moved, bits_of(V(kInfinity<T>)));
  const V mantissa = hn::BitCast(Tag<T>(), hn::Add(hn::Sub(bits, exponent_bits), bits_of(V(1))));
  const V whole(1LL << C::kMantissaBits);
  const V biased = hn::BitCast(
      Tag<T>(), hn::Or(hn::ShiftRight<C::kMantissaBits>(exponent_bits), bits_of(whole)));
  // log(1 + f) = 2·atanh(s) for s = f / (2 + f), and 2s = f - s·f.
  const V f = mantissa - V(1);
  const V s = f / (f + V(2));
  const V s2 = s * s;
  return {biased - whole - select(subnormal, V(C::kBias + 64), V(C::kBias)),
          mul_add(s, mul_add(s2 + s2, polynomial<C::kAtanh>(s2), -f), f)};
}

template <class T>
HWY_INLINE Vec<T> log(Vec<T> x) {
  using C = Constants<T>;
  using V = Vec<T>;
  const auto [exponent, rest] = log_parts(x);
  const V ordinary = mul_add(exponent, V(C::kLn2High), mul_add(exponent, V(C::kLn2Low), rest));
  const V not_positive = select(x == V(0), V(-kInfinity<T>), V(kNaN<T>));
  return select(x > V(0), select(x == V(kInfinity<T>), x, ordinary), not_positive);
}

// For a finite p other than 0. The large part of p·log2 x, p·exponent, is formed exactly, so the
// error does not grow with the size of x.
template <class T>
HWY_INLINE Vec<T> pow(Vec<T> x, Vec<T> given_p) {
  using C = Constants<T>;
  using V = Vec<T>;
  const V p = within(given_p, T{0x1p64});
  const V magnitude = abs(x);
  const auto [exponent, rest] = log_parts(magnitude);
  const V p_high = hn::And(p.raw, hn::BitCast(Tag<T>(), hn::Set(BitsTag<T>(), -4096)));
  const V whole = hn::Round((p_high * exponent).raw);
  const V fraction = mul_add(p - p_high, exponent, p_high * exponent - whole);
  const V remainder = mul_add(p, rest, fraction * V(std::numbers::ln2));
  const V more = hn::Round((remainder * V(std::numbers::log2e)).raw);
  const V r = mul_add(more, V(-C::kLn2Low), mul_add(more, V(-C::kLn2High), remainder));
  V result = times_power_of_two(expm1_near_zero(within(r, T{0.5})) + V(1),
                                within(whole + more, T{2 * C::kBias - 2}));

  const V infinity(kInfinity<T>);
  result = select(magnitude == V(0), select(p > V(0), V(0), infinity), result);
  const V real_or_nan = select(floor(p) == p, result, select(x < V(0), V(kNaN<T>), result));
  result = select(magnitude == infinity, select(p > V(0), infinity, V(0)), real_or_nan);
  const Mask<T> p_is_odd = p - V(2) * floor(p * V(0.5)) == V(1);
  result = select(p_is_odd, V(hn::CopySign(result.raw, x.raw)), result);
  return select(is_nan(x), x, result);
}

template <class T>
HWY_INLINE Vec<T> erfc(Vec<T> x) {
  using V = Vec<T>;
  const V t = V(3) / (V(3) + abs(x));
  const V scaled = t * polynomial<Constants<T>::kErfc>(mul_add(t, V(2), V(-1)));
  const V tail = scaled * exp_of_nonpositive(-x * x);
  return select(x < V(0), V(2) - tail, tail);
}

}  // namespace lumat::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
