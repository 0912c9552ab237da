// The maximum or the mean of each window, and their gradients. A thread computes one element,
// but the means of whole images are a reduction along columns.
#include "kernels/common/convolution/pooling.h"
#include "kernels/common/reduce/reducers.h"
#include "kernels/cuda/convolution/taps.cuh"
#include "kernels/cuda/reduce/columns.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

template <class T>
struct Pooled {
  In<T> in;
  Pooling pooling;

  __device__ T operator()(Index row, Index channel) const {
    const Pixel window = pooling.windows.out.pixel_at(row);
    return pooling.kind == PoolKind::max ? maximum(window, channel) : mean(window, channel);
  }

  __device__ T maximum(Pixel window, Index channel) const {
    using Max = reducers::Extreme<T, reducers::End::max>;
    T best = Max::identity();
    for_each_tap(pooling.windows, window, [&](Index, Index source) {
      if (source != kInPadding) best = Max::merge(best, in.at(source, channel));
    });
    return best;
  }

  // Each line is summed on its own, which keeps the rounding of a large window small.
  __device__ T mean(Pixel window, Index channel) const {
    T sum = 0;
    T line = 0;
    const auto add = [&](Index, Index source) {
      if (source != kInPadding) line += in.at(source, channel);
    };
    for_each_tap(pooling.windows, window, add, [&] {
      sum += line;
      line = 0;
    });
    return sum / static_cast<T>(pooling.divisor(window.y, window.x));
  }
};

template <class T>
struct PoolGrad {
  In<T> grad;
  In<T> in;
  In<T> result;
  Pooling pooling;

  __device__ T operator()(Index row, Index channel) const {
    const Windows& windows = pooling.windows;
    T sum = 0;
    for_each_window_over(windows, windows.in.pixel_at(row), [&](Pixel window, Index) {
      const T g = grad.at(windows.out.row_of(window), channel);
      if (pooling.kind != PoolKind::max) {
        sum += g / static_cast<T>(pooling.divisor(window.y, window.x));
      } else if (is_first_maximum(row, channel, window)) {
        sum += g;
      }
    });
    return sum;
  }

  __device__ bool is_first_maximum(Index row, Index channel, Pixel window) const {
    const T best = result.at(pooling.windows.out.row_of(window), channel);
    const auto is_best = [&](Index source) {
      return in.at(source, channel) == best || std::isnan(in.at(source, channel));
    };
    if (!is_best(row)) return false;
    const auto& [images, _, down, across] = pooling.windows;
    const Interval lines = down.taps_within(window.y, images.height());
    const Interval taps = across.taps_within(window.x, images.width);
    for (Index i = lines.first; i < lines.end; ++i) {
      for (Index j = taps.first; j < taps.end; ++j) {
        const Index source =
            images.row_of({window.image, down.position(window.y, i), across.position(window.x, j)});
        if (is_best(source)) return source == row;
      }
    }
    return false;
  }
};

// Each image as a set of rows, and the sink of their column sums.
template <class T>
struct ImageMeans {
  Index count;
  Index pixels;
  Out<T> out;

  __device__ Index start(Index image) const { return image * pixels; }
  __device__ Index row(Index k) const { return k; }
  __device__ void put(Index image, Index channel, Total<T> sum) const {
    out.at(image, channel) = static_cast<T>(sum.value()) / static_cast<T>(pixels);
  }
};

// Whether each window is the mean of a whole image, which is too large for one thread.
bool averages_large_images(const Pooling& pooling) {
  constexpr Index kMostPixelsForThread = 64;
  const auto& [in, out, down, across] = pooling.windows;
  return pooling.kind != PoolKind::max && pooling.windows.taps() > kMostPixelsForThread &&
         down.kernel == in.height() && across.kernel == in.width && down.padding == 0 &&
         across.padding == 0;
}

template <class T>
void pool(Out<T> out, In<T> in, const Pooling& pooling) {
  if (!averages_large_images(pooling)) return fill_from<1>(out, Pooled<T>{in, pooling});
  using Means = ImageMeans<T>;
  using Sum = reducers::Sum<T>;
  const Means means{out.rows, pooling.windows.taps(), out};
  reduce_columns_with<Sum, T>(reduce_slices_kernel<Sum, T, 1, In<T>, Means, Means>, 1, in, means,
                              means);
}

template <class T>
void pool_grad(Out<T> out, In<T> grad, In<T> in, const Pooling& pooling) {
  fill_from<1, kGatheringBlocks>(out, PoolGrad<T>{grad, in, pooling.result, pooling});
}

}  // namespace

void install_pooling(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<pool<T>>(kernels.pool);
    bind<pool_grad<T>>(kernels.pool_grad);
  });
}

}  // namespace lumat::cuda
