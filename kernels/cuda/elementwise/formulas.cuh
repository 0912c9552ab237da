// The shared formulas, for single numbers.
#pragma once

#include <cmath>

#include "kernels/cuda/simd/block.cuh"
#ifndef __CUDACC_RTC__
#include "kernels/common/elementwise/formula_table.h"
#endif

namespace lumat::cuda {

#define LUMAT_FORMULA \
  template <class V>  \
  __device__ static V

// CUDA's own functions, but for float's exp. The memory bus hides their cost.
namespace math {
using std::abs;
using std::erf;
using std::erfc;
using std::floor;
using std::log;
using std::pow;
using std::sqrt;
using std::tanh;

// These carry long code for huge arguments. A copy of it for each element would spill registers.
LUMAT_FORMULA __attribute__((noinline)) sin(V x) { return std::sin(x); }
LUMAT_FORMULA __attribute__((noinline)) cos(V x) { return std::cos(x); }

__device__ inline double exp(double x) { return std::exp(x); }

// CUDA's may be 2 ulp off, which can grow past the promised 4 in sigmoid's quotient. This one stays
// below 1 ulp. It is 2^n·exp(r), for the whole number n nearest to x / ln 2.
__device__ inline float exp(float x) {
  const float within_range = x < -104 ? -104 : (x > 89 ? 89 : x);
  constexpr float kRounder = 0x1.8p23F;  // a sum with it has n in its last bits
  const float rounded = std::fma(within_range, 1.44269504F, kRounder);
  const float n = rounded - kRounder;
  const float r = std::fma(n, 1.90465430e-9F, std::fma(n, -0.693147182F, within_range));

  constexpr float kTaylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  float series = 1.0F / 5040;
  LUMAT_UNROLL
  for (const float coefficient : kTaylor) series = std::fma(series, r, coefficient);

  // 2^n alone need not be a normal float, but its two halves are.
  const int whole = __float_as_int(rounded) - __float_as_int(kRounder);
  const auto power_of_two = [](int exponent) { return __int_as_float((exponent + 127U) << 23); };
  return series * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1));
}

LUMAT_FORMULA exp_of_nonpositive(V x) { return exp(x); }

LUMAT_FORMULA select(bool condition, V yes, V no) { return condition ? yes : no; }
template <class V>
__device__ bool is_nan(V x) {
  return std::isnan(x);
}
}  // namespace math

#include "kernels/common/elementwise/formulas.inc"

}  // namespace lumat::cuda
