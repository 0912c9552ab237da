// Windows that slide over images, for convolution and pooling. Their kernels see a batch as a
// gap-free matrix with a row for each pixel and a column for each channel. A sequence is an image
// that is one pixel wide.
#pragma once

#include "kernels/common/sequence/sequences.h"

namespace lumat {

// From `first` up to, but not including, `end`. It is empty unless first < end.
struct Interval {
  Index first;
  Index end;

  LUMAT_ANY_DEVICE Index size() const { return end - first; }
};

// How the window moves along one axis. A tap is one of its `kernel` positions.
struct Slide {
  Index kernel = 1;
  Index stride = 1;
  Index padding = 0;
  Index dilation = 1;

  LUMAT_ANY_DEVICE Index span() const { return (kernel - 1) * dilation + 1; }
  LUMAT_ANY_DEVICE Index position(Index window, Index tap = 0) const {
    return window * stride - padding + tap * dilation;
  }
  // The taps of a window that lie within an input of that length.
  LUMAT_ANY_DEVICE Interval taps_within(Index window, Index length) const {
    const Index start = position(window);
    return {start < 0 ? ceil_div(-start, dilation) : 0,
            start + span() > length ? ceil_div(length - start, dilation) : kernel};
  }
  // Those of `count` windows whose span covers the position.
  LUMAT_ANY_DEVICE Interval windows_over(Index at, Index count) const {
    const Index earliest = at + padding - span() + 1;
    const Index end = (at + padding) / stride + 1;
    return {earliest > 0 ? ceil_div(earliest, stride) : 0, end < count ? end : count};
  }
};

struct Pixel {
  Index image;
  Index y;
  Index x;
};

// Images of one width, each of which is a sequence of lines.
struct Images {
  Sequences lines;
  Index width;

  static Images of_size(Index count, Index height, Index width) {
    return {{nullptr, count, height, count * height}, width};
  }
  // If all are of one size.
  LUMAT_ANY_DEVICE Index height() const { return lines.longest; }
  LUMAT_ANY_DEVICE bool contains(Pixel pixel) const {
    return pixel.y >= 0 && pixel.y < lines.length(pixel.image) && pixel.x >= 0 && pixel.x < width;
  }

  // Between pixels and the rows of the matrix.
  LUMAT_ANY_DEVICE Index row_of(Pixel pixel) const {
    return (lines.start(pixel.image) + pixel.y) * width + pixel.x;
  }
  LUMAT_ANY_DEVICE Pixel pixel_at(Index row) const {
    const Index line = row / width;
    const Index image = lines.of_row(line);
    return {image, line - lines.start(image), row - line * width};
  }
};

// There is a window on `in` for each pixel of `out`.
struct Windows {
  Images in;
  Images out;
  Slide down;
  Slide across;

  LUMAT_ANY_DEVICE Index taps() const { return down.kernel * across.kernel; }
};

}  // namespace lumat
