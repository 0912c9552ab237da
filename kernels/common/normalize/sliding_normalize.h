// Normalization over a sliding window of rows, and its gradient, for both back ends.
//
// Beyond what sliding_merge.h needs, a Device has
//   Element, Number     the matrix's type, and the one to compute in
//   Strip, kStripCols   that many Numbers, with arithmetic, from load(in, row, strip) and for
//                       store(out, row, strip, values)
//   Moments             a state like PivotedMoments
//   Slope               a number like PlainSlope
#pragma once

#include <limits>

#include "kernels/common/normalize/sliding_merge.h"

namespace lumat::sliding {

// The mean is kept as an offset from one of the values, so a large mean does not swamp a small
// spread, and equal values have no spread at all. They merge as in Chan, Golub and LeVeque's
// update.
template <class Device>
struct PivotedMoments {
  using Strip = typename Device::Strip;

  double count;
  Strip pivot;
  Strip offset;
  Strip squares;

  LUMAT_ANY_DEVICE static PivotedMoments of(const Strip& x) { return {1, x, {}, {}}; }
  LUMAT_ANY_DEVICE static PivotedMoments merge(const PivotedMoments& a, const PivotedMoments& b) {
    const double count = a.count + b.count;
    const Strip apart = (b.pivot - a.pivot) + (b.offset - a.offset);
    const Strip move = apart * (b.count / count);
    return {count, a.pivot, a.offset + move, a.squares + b.squares + apart * move * a.count};
  }
  LUMAT_ANY_DEVICE Strip centred(const Strip& x) const { return x - pivot - offset; }
  // 1 / the standard deviation, or 1 for equal values.
  LUMAT_ANY_DEVICE Strip gain(double degrees) const { return Device::gain(squares, degrees); }
};

// What the passes over the input share.
template <class Device>
struct Measure {
  using Source = Measure;
  using Number = typename Device::Number;
  using State = typename Device::Moments;
  static constexpr Number kNoDegrees = std::numeric_limits<Number>::quiet_NaN();

  In<typename Device::Element> in;
  SlidingWindow window;
  Number ddof = static_cast<Number>(window.ddof);

  LUMAT_ANY_DEVICE State state(Index row, Index strip) const {
    return State::of(Device::load(in, row, strip));
  }
  LUMAT_ANY_DEVICE RowRange range(Index row) const { return window.of(row); }
  LUMAT_ANY_DEVICE Number degrees(const State& moments) const {
    return moments.count > ddof ? moments.count - ddof : kNoDegrees;
  }
};

template <class Device>
struct Normalize : Measure<Device> {
  Out<typename Device::Element> out;

  LUMAT_ANY_DEVICE void finish(Index row, Index strip,
                               const typename Device::Moments& moments) const {
    auto y = moments.centred(Device::load(this->in, row, strip));
    if (this->window.divides) y = y * moments.gain(this->degrees(moments));
    Device::store(out, row, strip, y);
  }
};

// A change per standard deviation, times the gain. It needs the range of the gain's square.
template <class Strip>
struct PlainSlope {
  Strip value;

  LUMAT_ANY_DEVICE static PlainSlope of(const Strip& per_deviation, const Strip& gain) {
    return {per_deviation * gain};
  }
  LUMAT_ANY_DEVICE PlainSlope plus(const PlainSlope& other) const { return {value + other.value}; }
  LUMAT_ANY_DEVICE Strip times(const Strip& distance) const { return value * distance; }
};

// Through its mean and variance, a window takes value + slope·(x - pivot) from the gradient of
// each x that it holds. The pivot is its first x. Windows that hold a common row all hold the
// first x of the latest one, so their lines add up about that pivot without cancellation.
template <class Device>
struct Line {
  using Strip = typename Device::Strip;

  typename Device::Number count;
  Strip pivot;
  Strip value;
  typename Device::Slope slope;

  LUMAT_ANY_DEVICE Strip at(const Strip& x) const { return value + slope.times(x - pivot); }
  LUMAT_ANY_DEVICE static Line merge(const Line& earlier, const Line& later) {
    return {earlier.count + later.count, later.pivot, later.value + earlier.at(later.pivot),
            later.slope.plus(earlier.slope)};
  }
};

// Writes each row's gradient as it would be with fixed statistics, and its window's line.
template <class Device>
struct FindLines : Measure<Device> {
  Out<typename Device::Element> out;
  In<typename Device::Element> grad;
  Strided<Line<Device>> lines;

  LUMAT_ANY_DEVICE void finish(Index row, Index strip,
                               const typename Device::Moments& moments) const {
    auto direct = Device::load(grad, row, strip);
    Line<Device> line{1, Device::load(this->in, this->range(row).first, strip), {}, {}};
    if (this->window.divides) {
      const auto degrees = this->degrees(moments);
      const auto gain = moments.gain(degrees);
      const auto y = moments.centred(Device::load(this->in, row, strip)) * gain;
      direct = direct * gain;
      // A single row has no degrees of freedom, and its y is 0.
      if (moments.count > 1) line.slope = Device::Slope::of(direct * y * (1 / degrees), gain);
    }
    line.value = direct * (1 / moments.count) + line.slope.times(moments.centred(line.pivot));
    lines.at(row, strip) = line;
    Device::store(out, row, strip, direct);
  }
};

template <class Device>
struct SubtractLines {
  using Source = SubtractLines;
  using State = Line<Device>;

  Out<typename Device::Element> out;
  In<typename Device::Element> in;
  SlidingWindow window;
  Strided<State> lines;

  LUMAT_ANY_DEVICE State state(Index row, Index strip) const { return lines.at(row, strip); }
  LUMAT_ANY_DEVICE RowRange range(Index row) const { return window.holding(row); }
  LUMAT_ANY_DEVICE void finish(Index row, Index strip, const State& sum) const {
    const auto direct = Device::load({out.data, out.rows, out.cols, out.stride}, row, strip);
    Device::store(out, row, strip, direct - sum.at(Device::load(in, row, strip)));
  }
};

template <class Device, class T = typename Device::Element>
void normalize(Out<T> out, In<T> in, const SlidingWindow& window) {
  merge_ranges<Device>(Normalize<Device>{{in, window}, out}, in.rows,
                       ceil_div(in.cols, Device::kStripCols));
}

// `out` is a new matrix, so it may be written before all scratch memory is taken.
template <class Device, class T = typename Device::Element>
void normalize_grad(Out<T> out, In<T> grad, In<T> in, const SlidingWindow& window) {
  const Index strips = ceil_div(in.cols, Device::kStripCols);
  const Buffer<Line<Device>> buffer(Device::pool(), in.rows * strips);
  const Strided<Line<Device>> lines{buffer.data(), in.rows, strips, strips};
  merge_ranges<Device>(FindLines<Device>{{in, window}, out, grad, lines}, in.rows, strips);
  merge_ranges<Device>(SubtractLines<Device>{out, in, window, lines}, in.rows, strips);
}

}  // namespace lumat::sliding
