// gain·(x - mean) / sqrt(variance + epsilon) + bias along each row, and its gradients.
// A row's later passes find it in cache.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/normalize/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/normalize/standardize.h"
#include "kernels/cpu/reduce/squares-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kMostBatchRows = 8;

// For a row of doubles whose squares have left the range.
Scaling<double> scaling_in_unit(const double* row, Index cols, double epsilon) {
  const auto [moments, unit] = reduce_in_unit<reducers::SquaredDeviations<double>>(row, cols);
  const double deviation = std::sqrt(moments.squared_deviations() / moments.count) * unit;
  const double gain = 1 / std::hypot(deviation, std::sqrt(epsilon));
  const double centre = moments.pivot + moments.mean_offset();
  return {centre * unit, gain, (centre - moments.pivot - moments.mean_offset()) * unit * gain};
}

// A row's root and divisions take as long as a short row's sums, so those of a few rows overlap.
template <class T>
HWY_NOINLINE std::array<Scaling<T>, kMostBatchRows> scalings_of(In<T> rows, double epsilon) {
  std::array<Moments, kMostBatchRows> moments;
  std::array<Scaling<T>, kMostBatchRows> scalings;
  for (Index i = 0; i < rows.rows; ++i) {
    moments[i] = reduce_span(reducers::SquaredDeviations<T>(), rows.row(i), rows.cols, 0);
  }
  for (Index i = 0; i < rows.rows; ++i) scalings[i] = standardizing<T>(moments[i], epsilon);
  if constexpr (std::is_same_v<T, double>) {
    for (Index i = 0; i < rows.rows; ++i) {
      if (!is_moderate(scalings[i].gain))
        scalings[i] = scaling_in_unit(rows.row(i), rows.cols, epsilon);
    }
  }
  return scalings;
}

// Calls work(i, scaling) for each row i. A batch of rows stays in the first-level cache.
template <class T, class Work>
void for_scaled_rows(In<T> in, double epsilon, Index passes, Work work) {
  const Index batch = std::clamp<Index>(2048 / in.cols, 1, kMostBatchRows);
  for_runs(in.rows, passes * in.cols, [=](Index first, Index end) {
    for (; first < end; first += batch) {
      const Index count = std::min(batch, end - first);
      const auto scalings = scalings_of(in.some_rows(first, count), epsilon);
      for (Index i = 0; i < count; ++i) work(first + i, scalings[i]);
    }
  });
}

template <class T>
HWY_INLINE Vec<T> standardized(Vec<T> x, Scaling<T> scaling) {
  return mul_add(x - Vec<T>(scaling.centre), Vec<T>(scaling.gain), Vec<T>(scaling.offset));
}

template <class T>
void layer_norm(Out<T> out, In<T> in, In<T> gain, In<T> bias, double epsilon) {
  for_scaled_rows(in, epsilon, 2, [=](Index i, Scaling<T> scaling) {
    fill_row(out.row(i), in.cols, [&](auto at) LUMAT_INLINE {
      return mul_add(standardized(at(in.row(i)), scaling), at(gain.row(i)), at(bias.row(i)));
    });
  });
}

template <class T>
HWY_NOINLINE double mean_of_row(const T* row, Index cols) {
  return row_sum(row, cols).value() / static_cast<double>(cols);
}

// (g - mean g - z·mean(g·z)) / deviation, with g = grad·gain and z the standardized input. The
// row of `out` holds the terms of each mean in turn.
template <class T>
void layer_norm_grad(Out<T> out, Out<T> of_gain, In<T> grad, In<T> in, In<T> gain, double epsilon) {
  for_scaled_rows(in, epsilon, 4, [=](Index i, Scaling<T> scaling) {
    T* to = out.row(i);
    const auto g = [&](auto at) LUMAT_INLINE { return at(grad.row(i)) * at(gain.row(i)); };
    const auto z = [&](auto at) LUMAT_INLINE { return standardized(at(in.row(i)), scaling); };
    if (of_gain.rows > 0)
      fill_row(of_gain.row(i), in.cols,
               [&](auto at) LUMAT_INLINE { return at(grad.row(i)) * z(at); });
    fill_row(to, in.cols, [&](auto at) LUMAT_INLINE { return g(at) * z(at); });
    const Vec<T> along_z(mean_of_row(to, in.cols));
    fill_row(to, in.cols, g);
    const Vec<T> mean(mean_of_row(to, in.cols));
    fill_row(to, in.cols, [&](auto at) LUMAT_INLINE {
      return (at(to) - mean - z(at) * along_z) * Vec<T>(scaling.gain);
    });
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
