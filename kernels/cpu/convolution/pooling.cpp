// The maximum or the mean of each window, and their gradients. A vector holds neighbouring
// channels.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution/pooling.cpp"
#include <hwy/foreach_target.h>

#include "kernels/common/convolution/pooling.h"
#include "kernels/cpu/convolution/channels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The part of a window that lies within its image, as offsets of elements in the input.
struct Taps {
  Interval lines;  // the first tap of each
  Index line_step;
  Index line_length;
  Index step;

  // Calls visit(offset) for the taps of each line, and then end_line().
  template <class Visit, class EndLine>
  HWY_INLINE void for_each(Visit visit, EndLine end_line) const {
    for (Index line = lines.first; line < lines.end; line += line_step) {
      for (Index tap = line; tap < line + line_length; tap += step) visit(tap);
      end_line();
    }
  }
  template <class Visit>
  HWY_INLINE void for_each(Visit visit) const {
    for_each(visit, []() LUMAT_INLINE {});
  }
};

// Calls work(row, y, x, taps) for the windows of some lines of the result.
template <class Work>
HWY_INLINE void for_windows(Windows windows, Interval lines, Index channels, Work work) {
  const auto [in, out, down, across] = windows;
  const Index line_step = down.dilation * in.width * channels;
  const Index step = across.dilation * channels;
  for (Index line = lines.first; line < lines.end; ++line) {
    const Index y = line % out.height();
    const Interval ys = down.taps_within(y, in.height());
    const Index top = in.row_of({line / out.height(), down.position(y, ys.first), 0});
    for (Index x = 0; x < out.width; ++x) {
      const Interval xs = across.taps_within(x, in.width);
      const Index first = (top + across.position(x, xs.first)) * channels;
      work(line * out.width + x, y, x,
           Taps{{first, first + ys.size() * line_step}, line_step, xs.size() * step, step});
    }
  }
}

template <class T>
void pool_maxima(Out<T> out, In<T> in, const Pooling& pooling, Interval lines) {
  const auto pool_window = [=](Index row, Index, Index, Taps taps) LUMAT_INLINE {
    for_channels<T>(0, in.cols, [&](Channels<T> at) LUMAT_INLINE {
      Vec<T> best(-kInfinity<T>);
      taps.for_each([&](Index tap) LUMAT_INLINE {
        const Vec<T> x = at(in.data + tap);
        best = select(hn::Or(x > best, is_nan(x)), x, best);
      });
      at.put(best, out.row(row));
    });
  };
  for_windows(pooling.windows, lines, in.cols, pool_window);
}

// Each line is summed on its own, which keeps the rounding of a large window small.
template <class T>
void pool_means(Out<T> out, In<T> in, const Pooling& pooling, Interval lines) {
  const auto pool_window = [=](Index row, Index y, Index x, Taps taps) LUMAT_INLINE {
    const Vec<T> divisor(pooling.divisor(y, x));
    for_channels<T>(0, in.cols, [&](Channels<T> at) LUMAT_INLINE {
      Vec<T> sum(0);
      Vec<T> line(0);
      taps.for_each([&](Index tap) LUMAT_INLINE { line = line + at(in.data + tap); },
                    [&]() LUMAT_INLINE {
                      sum = sum + line;
                      line = Vec<T>(0);
                    });
      at.put(sum / divisor, out.row(row));
    });
  };
  for_windows(pooling.windows, lines, in.cols, pool_window);
}

template <class T>
void pool(Out<T> out, In<T> in, const Pooling& pooling) {
  const auto pool_lines = pooling.kind == PoolKind::max ? pool_maxima<T> : pool_means<T>;
  const Index lines = pooling.windows.out.lines.rows;
  for_runs(lines, in.size() / lines, [&](Index first, Index end) {
    pool_lines(out, in, pooling, {first, end});
  });
}

// The first tap that equals the maximum takes the gradient, and leaves 0 for the others.
template <class T>
void spread_to_maxima(Out<T> out, In<T> grad, In<T> in, const Pooling& pooling, Interval lines) {
  const In<T> maxima = pooling.result;
  const auto spread = [=](Index row, Index, Index, Taps taps) LUMAT_INLINE {
    for_channels<T>(0, in.cols, [&](Channels<T> at) LUMAT_INLINE {
      const Vec<T> best = at(maxima.row(row));
      Vec<T> unclaimed = at(grad.row(row));
      taps.for_each([&](Index tap) LUMAT_INLINE {
        const Vec<T> x = at(in.data + tap);
        const Mask<T> wins = hn::Or(x == best, is_nan(x));
        at.put(at(out.data + tap) + Vec<T>(hn::IfThenElseZero(wins, unclaimed.raw)),
               out.data + tap);
        unclaimed = hn::IfThenZeroElse(wins, unclaimed.raw);
      });
    });
  };
  for_windows(pooling.windows, lines, in.cols, spread);
}

template <class T>
void spread_evenly(Out<T> out, In<T> grad, In<T>, const Pooling& pooling, Interval lines) {
  const auto spread = [=](Index row, Index y, Index x, Taps taps) LUMAT_INLINE {
    const Vec<T> divisor(pooling.divisor(y, x));
    for_channels<T>(0, out.cols, [&](Channels<T> at) LUMAT_INLINE {
      const Vec<T> part = at(grad.row(row)) / divisor;
      taps.for_each([&](Index tap)
                        LUMAT_INLINE { at.put(at(out.data + tap) + part, out.data + tap); });
    });
  };
  for_windows(pooling.windows, lines, out.cols, spread);
}

// Windows may overlap, so one thread takes all of an image.
template <class T>
void pool_grad(Out<T> out, In<T> grad, In<T> in, const Pooling& pooling) {
  const auto spread = pooling.kind == PoolKind::max ? spread_to_maxima<T> : spread_evenly<T>;
  const Images& windows = pooling.windows.out;
  const Index image_size = in.size() / windows.lines.count;
  for_runs(windows.lines.count, image_size, [&](Index first, Index end) {
    for (Index image = first; image < end; ++image) {
      std::fill_n(out.data + image * image_size, image_size, T{0});
      spread(out, grad, in, pooling, {windows.lines.start(image), windows.lines.start(image + 1)});
    }
  });
}

void install_pooling(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<pool<T>>(kernels.pool);
    bind<pool_grad<T>>(kernels.pool_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_pooling)
#endif
