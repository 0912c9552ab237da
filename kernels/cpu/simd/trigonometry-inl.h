// Sine and cosine on vectors, and erf, which is a Taylor series too. All are valid over the whole
// range.
#if defined(LUMAT_TRIGONOMETRY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_TRIGONOMETRY_INL_H
#undef LUMAT_TRIGONOMETRY_INL_H
#else
#define LUMAT_TRIGONOMETRY_INL_H
#endif

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE::math {

// The first coefficients of a Taylor series in x², from the ratio of each to the one before.
template <std::size_t kCount, class Ratio>
constexpr std::array<double, kCount> series(double first, Ratio ratio) {
  std::array<double, kCount> coefficients{first};
  for (std::size_t n = 1; n < kCount; ++n) coefficients[n] = coefficients[n - 1] * ratio(n);
  return coefficients;
}

// (sin(r) - r) / r³ and cos(r) for |r| <= π/4, and erf(x) / x for |x| <= 1.
template <class T>
inline constexpr auto kSine = series<sizeof(T) == 4 ? 4 : 8>(-1. / 6, [](double n) {
  return -1 / ((2 * n + 2) * (2 * n + 3));
});
template <class T>
inline constexpr auto kCosine = series<sizeof(T) == 4 ? 6 : 9>(1, [](double n) {
  return -1 / (2 * n * (2 * n - 1));
});
template <class T>
inline constexpr auto kErf = series<sizeof(T) == 4 ? 11 : 18>(
    2 * std::numbers::inv_sqrtpi, [](double n) { return (1 - 2 * n) / (n * (2 * n + 1)); });

// π/2 in parts so short that their products with the quarter turns in kLimit are exact.
template <class T>
struct QuarterTurn;

template <>
struct QuarterTurn<float> {
  static constexpr float kLimit = 1e5;
  static constexpr std::array kParts{0x1.92p+0,  0x1.fap-12, 0x1.54p-20,    0x1.1p-30,
                                     0x1.68p-39, 0x1.84p-48, 0x1.a62634p-58};
};

template <>
struct QuarterTurn<double> {
  static constexpr double kLimit = 1e8;
  static constexpr std::array kParts{0x1.921fb54p+0, 0x1.10b461p-30, 0x1.a62633p-58, 0x1.45c06ep-86,
                                     0x1.cd129024e088ap-115};
};

// Larger arguments need π to a thousand bits, which the C library has.
template <class T>
HWY_NOINLINE void mend_large_angles(const T* angles, T* sines, int quarters_ahead) {
  for (Index lane = 0; lane < kLanes<T>; ++lane) {
    if (!(angles[lane] > QuarterTurn<T>::kLimit)) continue;
    sines[lane] = quarters_ahead == 0 ? std::sin(angles[lane]) : std::cos(angles[lane]);
  }
}

// sin(angle + kQuartersAhead·π/2), for an angle that is not negative.
template <int kQuartersAhead, class T>
HWY_INLINE Vec<T> shifted_sine(Vec<T> angle) {
  using V = Vec<T>;
  const V rounder(3LL << (Constants<T>::kMantissaBits - 1));
  const V rounded = mul_add(angle, V(2 / std::numbers::pi), rounder);
  V r = angle;
  LUMAT_UNROLL
  for (const double part : QuarterTurn<T>::kParts) r = mul_add(rounded - rounder, V(-part), r);

  const auto quadrant = hn::BitCast(BitsTag<T>(), (rounded + V(kQuartersAhead)).raw);
  const auto has_bit = [&](int bit) LUMAT_INLINE {
    return hn::RebindMask(Tag<T>(), hn::TestBit(quadrant, hn::Set(BitsTag<T>(), bit)));
  };
  const V r2 = r * r;
  const V near = select(has_bit(1), horner<kCosine<T>, 0, 1>(r2),
                        mul_add(polynomial<kSine<T>>(r2), r2 * r, r));
  const V result = select(has_bit(2), -near, near);
  if (HWY_LIKELY(hn::AllFalse(Tag<T>(), angle > V(QuarterTurn<T>::kLimit)))) return result;

  T angles[kLanes<T>];
  T sines[kLanes<T>];
  store(angle, angles);
  store(result, sines);
  mend_large_angles(angles, sines, kQuartersAhead);
  return load(sines);
}

template <class T>
HWY_INLINE Vec<T> sin(Vec<T> x) {
  return hn::Xor(shifted_sine<0>(abs(x)).raw, hn::And(x.raw, hn::SignBit(Tag<T>())));
}

template <class T>
HWY_INLINE Vec<T> cos(Vec<T> x) {
  return shifted_sine<1>(abs(x));
}

template <class T>
HWY_INLINE Vec<T> erf(Vec<T> x) {
  const Vec<T> far = hn::CopySign((Vec<T>(1) - erfc(abs(x))).raw, x.raw);
  return select(abs(x) < Vec<T>(1), x * polynomial<kErf<T>>(x * x), far);
}

}  // namespace lumat::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
