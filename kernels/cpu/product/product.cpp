// Matrix products: chooses the method by the shapes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/product/product.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/product/bfloat16_product-inl.h"
#include "kernels/cpu/product/blas.h"
#include "kernels/cpu/product/blas_product.h"
#include "kernels/cpu/product/dot_product-inl.h"
#include "kernels/cpu/product/weight_grad-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Up to so many rows, dot products beat a panel that is partly empty.
constexpr Index kFewRows = 12;
// Longer sums are taken in parts, since rounding grows with the additions to one accumulator.
constexpr Index kLongestSum = 4096;
// From this size in every dimension, BLAS is as fast, and it is tuned for more processors.
constexpr Index kLeastForBlas = 256;

// For an `a` of one tile's rows and a b that is not transposed, packing would cost more than the
// product. So b is read where it lies, a few rows at a time, in strips whose sums stay in cache.
template <class T>
void multiply_streaming(const Out<T>& out, const Factor<T>& a, const Factor<T>& b,
                        const Epilogue<T>& epilogue) {
  constexpr Index kDepth = 8;
  constexpr Index kMostSums = (64 << 10) / sizeof(T);
  constexpr Index kWidth = kPanelWidth<T>;
  alignas(64) T sums[kMostSums];
  const Index whole = b.cols / kWidth * kWidth;
  const Index width = kMostSums / a.rows / kWidth * kWidth;
  for (Index j = 0, cols = 0; j < b.cols; j += cols) {
    cols = j < whole ? std::min(width, whole - j) : b.cols - whole;
    const Out<T> strip{sums, a.rows, cols, cols};
    for (Index first = 0; first < a.cols; first += kLongestSum) {
      const Factor<T> left = a.block(0, first, a.rows, kLongestSum);
      const Factor<T> right = b.block(first, j, kLongestSum, cols);
      if (j == whole) multiply_serially(strip, left, right);  // which pads the last panel
      for (Index k = 0; j < whole && k < left.cols; k += kDepth) {
        multiply_tiles<T>(strip, left.block(0, k, a.rows, kDepth),
                          {right.data + k * b.row_step, b.row_step, kWidth},
                          Epilogue<T>().at(0, k));
      }
      for (Index i = 0; i < a.rows; ++i)
        epilogue.at(j, first).store_row(strip.row(i), out.row(i) + j, cols);
    }
  }
}

// Each thread takes a run of the columns of b.
template <class T>
void multiply_by_columns(const Out<T>& out, const Factor<T>& a, const Factor<T>& b,
                         const Epilogue<T>& epilogue, FollowUps follow_ups) {
  constexpr Index kStep = std::max(kPanelWidth<T>, kPerLine<T>);
  const bool streams = a.rows <= kTileHeight && b.col_step == 1;
  for_runs(ceil_div(b.cols, kStep), kStep * b.rows * ceil_div(a.rows, kProductsPerElement),
           [&](Index first, Index end) {
             const Factor<T> part = b.block(0, first * kStep, b.rows, (end - first) * kStep);
             const Out<T> result{out.data + first * kStep, out.rows, part.cols, out.stride};
             streams ? multiply_streaming(result, a, part, epilogue)
                     : multiply_serially(result, a, part, epilogue);
             follow_up(follow_ups, 0, first * kStep, out.rows, part.cols);
           });
}

// Each thread takes a run of the result's rows, as it will when an optimizer reads this gradient.
template <class T>
void multiply_by_rows(const Out<T>& out, const Factor<T>& a, const Factor<T>& b,
                      const Epilogue<T>& epilogue) {
  for_task_runs(out.rows, [&](Index first, Index end) {
    multiply_serially(out.some_rows(first, end - first), a.block(first, 0, end - first, a.cols), b,
                      epilogue);
  });
}

template <class T, class Stored>
void linear_with(const Out<T>& out, const In<T>& x, const In<Stored>& weight,
                 const Epilogue<T>& epilogue, FollowUps follow_ups = {}) {
  if (x.rows <= kFewRows) {
    for (Index k = 0; k < x.cols; k += kLongestSum) {
      const Index depth = std::min(kLongestSum, x.cols - k);
      multiply_by_dots<T, Stored>(out, {x.data + k, x.rows, depth, x.stride},
                                  {weight.data + k, weight.rows, depth, weight.stride},
                                  epilogue.at(0, k));
    }
    return follow_up(follow_ups, 0, 0, out.rows, out.cols);
  }
  const auto input = Factor<T>::of(x);
  // Packing x means transposing the result too, so x must be much the smaller factor.
  if (weight.rows > 2 * x.rows)
    return multiply_packed(out, Factor<Stored>::of(weight), input.transposed(), epilogue, true,
                           follow_ups);
  if constexpr (kIs16Bits<Stored>) {
    const Buffer<T> widened(scratch_pool(), weight.size());
    for (Index i = 0; i < weight.rows; ++i)
      widen_row(widened.data() + i * x.cols, weight.row(i), x.cols);
    linear_with(out, x, In<T>{widened.data(), weight.rows, x.cols, x.cols}, epilogue, follow_ups);
  } else {
    multiply_packed(out, input, Factor<T>::of(weight, true), epilogue, false, follow_ups);
  }
}

template <class T>
void linear(const Out<T>& out, const In<T>& x, View weight, LinearOptions options) {
  const Epilogue<T> epilogue{.bias = static_cast<const T*>(options.bias)};
  with_element_type(weight.dtype, [&]<class Stored>() {
    if constexpr (std::is_same_v<Widened<Stored>, T>) {
      if constexpr (std::is_same_v<T, float>) {
        if (options.precision == Precision::bfloat16)
          return multiply_in_bfloat16(out, Factor<T>::of(x), Factor<Stored>::of(weight, true),
                                      epilogue, options.follow_ups);
      }
      linear_with<T, Stored>(out, x, weight, epilogue, options.follow_ups);
    }
  });
}

template <class T>
void multiply(const Out<T>& out, const In<T>& a, const In<T>& b, Product product) {
  const Epilogue<T> epilogue{static_cast<T>(product.alpha), static_cast<T>(product.beta)};
  const auto left = Factor<T>::of(a, product.transpose_a);
  const auto right = Factor<T>::of(b, product.transpose_b);
  const FollowUps follow_ups = product.follow_ups;
  if constexpr (std::is_same_v<T, float>) {
    if (product.precision == Precision::bfloat16)
      return multiply_in_bfloat16(out, left, right, epilogue, follow_ups);
  }
  if (!product.transpose_a && product.transpose_b)
    return linear_with(out, a, b, epilogue, follow_ups);
  const bool is_small = a.size() <= 2 * kTaskElements * kProductsPerElement / out.cols;
  if (is_small || out.rows <= kFewRows)
    return multiply_by_columns(out, left, right, epilogue, follow_ups);
  if (follow_ups.count == 0) {
    if (std::min({out.rows, out.cols, left.cols}) >= kLeastForBlas && blas_knows_processor())
      return multiply_with_blas(out, a, b, product);
    if (product.transpose_a && out.cols < 4 * out.rows)
      return multiply_by_rows(out, left, right, epilogue);
  }
  if (out.rows < out.cols) return multiply_by_columns(out, left, right, epilogue, follow_ups);
  multiply_packed(out, left, right, epilogue, false, follow_ups);
}

void install_product(KernelTable& table) {
  prepare_blas_for_fork();
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<multiply<T>>(kernels.multiply);
    bind<linear<T>>(kernels.linear);
    bind<weight_grad<T>>(kernels.weight_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_product)
#endif
