// gain·x / sqrt(mean x² + epsilon) along each row, and its gradient at x.
// A row's later passes find it in cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/normalize/rms_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/reduce/squares-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
HWY_NOINLINE T reciprocal_rms(const T* row, Index cols, double epsilon) {
  using Squares = reducers::Sum<T, Term::square>;
  const auto count = static_cast<double>(cols);
  const double mean_square = reduce_span(Squares(), row, cols, 0).value() / count + epsilon;
  if constexpr (std::is_same_v<T, double>) {
    if (!is_moderate(mean_square)) {
      const auto [squares, unit] = reduce_in_unit<Squares>(row, cols);
      return 1 / std::hypot(std::sqrt(squares.value() / count) * unit, std::sqrt(epsilon));
    }
  }
  return static_cast<T>(1 / std::sqrt(mean_square));
}

template <class T>
void rms_norm(Out<T> out, In<T> in, In<T> gain, double epsilon) {
  for_runs(in.rows, 2 * in.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const Vec<T> factor(reciprocal_rms(in.row(i), in.cols, epsilon));
      fill_row(out.row(i), in.cols,
               [&](auto at) LUMAT_INLINE { return at(in.row(i)) * factor * at(gain.row(i)); });
    }
  });
}

// (g - z·mean(g·z)) / rms, with g = grad·gain and z = x / rms. The row of `out` first holds g·z.
template <class T>
void rms_norm_grad(Out<T> out, In<T> grad, In<T> in, In<T> gain, double epsilon) {
  for_runs(in.rows, 3 * in.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      T* to = out.row(i);
      const Vec<T> factor(reciprocal_rms(in.row(i), in.cols, epsilon));
      const auto g = [&](auto at) LUMAT_INLINE { return at(grad.row(i)) * at(gain.row(i)); };
      const auto z = [&](auto at) LUMAT_INLINE { return at(in.row(i)) * factor; };
      fill_row(to, in.cols, [&](auto at) LUMAT_INLINE { return g(at) * z(at); });
      const Vec<T> along_z(row_sum(to, in.cols).value() / static_cast<double>(in.cols));
      fill_row(to, in.cols,
               [&](auto at) LUMAT_INLINE { return (g(at) - z(at) * along_z) * factor; });
    }
  });
}

void install_rms_norm(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<rms_norm<T>>(kernels.rms_norm);
    bind<rms_norm_grad<T>>(kernels.rms_norm_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_rms_norm)
#endif
