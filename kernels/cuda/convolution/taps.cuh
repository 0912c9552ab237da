// The two ways in which a thread walks the windows of windows.h: from a pixel of the result to the
// input, and from a pixel of the input to the result. Gradients take the second, so that each
// thread gathers its own sum and none scatters.
#pragma once

#include "kernels/common/convolution/windows.h"
#include "kernels/cuda/simd/block.cuh"

namespace lumat::cuda {

inline constexpr Index kInPadding = -1;
// The kLeastBlocks of kernels that call for_each_window_over, whose loops would otherwise spill.
inline constexpr int kGatheringBlocks = 2;

// Calls visit(tap, row of the input or kInPadding) for each tap, and end_line() after each line.
template <class Visit, class EndLine>
__device__ void for_each_tap(const Windows& windows, Pixel window, Visit visit, EndLine end_line) {
  const Index height = windows.in.lines.length(window.image);
  const Index corner = windows.in.row_of({window.image, 0, 0});
  Index tap = 0;
  for (Index i = 0; i < windows.down.kernel; ++i) {
    const Index y = windows.down.position(window.y, i);
    for (Index j = 0; j < windows.across.kernel; ++j, ++tap) {
      const Index x = windows.across.position(window.x, j);
      const bool is_inside = y >= 0 && y < height && x >= 0 && x < windows.in.width;
      visit(tap, is_inside ? corner + y * windows.in.width + x : kInPadding);
    }
    end_line();
  }
}

template <class Visit>
__device__ void for_each_tap(const Windows& windows, Pixel window, Visit visit) {
  for_each_tap(windows, window, visit, [] {});
}

// Calls visit(window, tap) for the windows along one axis that have a tap at the position.
template <class Visit>
__device__ void for_each_window_along(Slide slide, Index position, Index count, Visit visit) {
  // Most of the dilated windows that span the position skip it, so the taps are fewer to try.
  const bool tries_taps = slide.dilation > 1;
  const Interval tries =
      tries_taps ? Interval{0, slide.kernel} : slide.windows_over(position, count);
  for (Index k = tries.first; k < tries.end; ++k) {
    const Index tap = tries_taps ? slide.kernel - 1 - k : position - slide.position(k);
    const Index moved = position - slide.position(0, tap);
    const Index window = tries_taps ? moved / slide.stride : k;
    if (moved >= 0 && window < count && window * slide.stride == moved) visit(window, tap);
  }
}

// Calls visit(window, tap) for each window that reads this pixel of the input.
template <class Visit>
__device__ void for_each_window_over(const Windows& windows, Pixel pixel, Visit visit) {
  const Index height = windows.out.lines.length(pixel.image);
  for_each_window_along(windows.down, pixel.y, height, [&](Index y, Index i) {
    for_each_window_along(windows.across, pixel.x, windows.out.width, [&](Index x, Index j) {
      visit(Pixel{pixel.image, y, x}, i * windows.across.kernel + j);
    });
  });
}

}  // namespace lumat::cuda
