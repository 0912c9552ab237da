// The shared formulas, for single numbers.
#pragma once

#include <cmath>

#include "kernels/cuda/helpers/block.cuh"
#ifndef __CUDACC_RTC__
#include "kernels/formula_table.h"
#endif

namespace lumat::cuda {

#define LUMAT_FORMULA \
  template <class V>  \
  __device__ static V

// CUDA's own functions are within 2 ulp everywhere, and the memory bus hides their cost.
namespace math {
using std::abs;
using std::cos;
using std::erf;
using std::erfc;
using std::exp;
using std::floor;
using std::log;
using std::pow;
using std::sin;
using std::sqrt;
using std::tanh;
LUMAT_FORMULA select(bool condition, V yes, V no) { return condition ? yes : no; }
template <class V>
__device__ bool is_nan(V x) {
  return std::isnan(x);
}
}  // namespace math

#include "kernels/formulas.inc"

}  // namespace lumat::cuda
