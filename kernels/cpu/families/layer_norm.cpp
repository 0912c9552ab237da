// gain·(x - mean) / sqrt(variance + epsilon) + bias along each row, and its gradient at x.
// A row's later passes find it in cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/families/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/helpers/row-inl.h"
#include "kernels/standardize.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
HWY_NOINLINE Scaling<T> scaling_of_row(const T* row, Index cols, double epsilon) {
  return standardizing<T>(reduce_span(reducers::SquaredDeviations<T>(), row, cols, 0), epsilon);
}

template <class T>
HWY_INLINE Vec<T> standardized(Vec<T> x, Scaling<T> scaling) {
  return mul_add(x - Vec<T>(scaling.centre), Vec<T>(scaling.gain), Vec<T>(scaling.offset));
}

template <class T>
void layer_norm(Out<T> out, In<T> in, In<T> gain, In<T> bias, double epsilon) {
  for_runs(in.rows, 2 * in.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const Scaling<T> scaling = scaling_of_row(in.row(i), in.cols, epsilon);
      fill_row(out.row(i), in.cols, [&](auto at) LUMAT_INLINE {
        return mul_add(standardized(at(in.row(i)), scaling), at(gain.row(i)), at(bias.row(i)));
      });
    }
  });
}

template <class T>
HWY_NOINLINE double mean_of_row(const T* row, Index cols) {
  return row_sum(row, cols).value() / static_cast<double>(cols);
}

// (g - mean g - z·mean(g·z)) / deviation, with g = grad·gain and z the standardized input. The
// row of `out` holds the terms of each mean in turn.
template <class T>
void layer_norm_grad(Out<T> out, In<T> errors, In<T> in, In<T> gain, double epsilon) {
  for_runs(in.rows, 4 * in.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      T* to = out.row(i);
      const Scaling<T> scaling = scaling_of_row(in.row(i), in.cols, epsilon);
      const auto g = [&](auto at) LUMAT_INLINE { return at(errors.row(i)) * at(gain.row(i)); };
      const auto z = [&](auto at) LUMAT_INLINE { return standardized(at(in.row(i)), scaling); };
      fill_row(to, in.cols, [&](auto at) LUMAT_INLINE { return g(at) * z(at); });
      const Vec<T> along_z(mean_of_row(to, in.cols));
      fill_row(to, in.cols, g);
      const Vec<T> mean(mean_of_row(to, in.cols));
      fill_row(to, in.cols, [&](auto at) LUMAT_INLINE {
        return (at(to) - mean - z(at) * along_z) * Vec<T>(scaling.gain);
      });
    }
  });
}

void install_layer_norm(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<layer_norm<T>>(kernels.layer_norm);
    bind<layer_norm_grad<T>>(kernels.layer_norm_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_layer_norm)
#endif
