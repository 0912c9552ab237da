// What the kernels of batch normalization take, and their steps for one channel, which is a column
// of the input. These run once for each channel, so they may compute in double on any device.
#pragma once

#include "kernels/common/reduce/summary.h"

namespace lumat {

// The rows of the moments. The deviation fits a double even where the variance does not.
enum MomentRow : std::uint8_t { kMeanRow, kDeviationRow, kMomentRows };

// The kernel `batch_norm` writes the moments, and makes its `out` the scaling with which the
// formula `rescale` gives the result.
struct BatchNorm {
  Strided<double> moments;
  Summaries summaries;  // of the input, unless `mean` and `variance` are given
  const void* mean;     // these four are rows
  const void* variance;
  const void* gain;
  const void* bias;
  double epsilon;
};

// The kernel `batch_norm_grad` writes the two rows, and the input's gradient unless `out` is empty.
struct BatchNormGrad {
  void* gain_grad;
  void* bias_grad;
  Strided<double> moments;
  bool moments_are_of_input;
  const void* gain;
  double epsilon;
};

// The mean is pivot + offset, which is more precise than one double.
struct Spread {
  double pivot;
  double offset;
  double deviation;

  // As the formula `rescale`, this gives gain·(x - mean) / sqrt(variance + epsilon) + bias.
  template <class T>
  LUMAT_ANY_DEVICE Scaling<T> scaling(double epsilon, double gain, double bias) const {
    const double variance = deviation * deviation;
    const double factor = gain / (std::isinf(variance) ? deviation : std::sqrt(variance + epsilon));
    const T centre = static_cast<T>(pivot + offset);
    return {centre, static_cast<T>(factor),
            static_cast<T>((centre - pivot - offset) * factor + bias)};
  }
};

template <class T>
LUMAT_ANY_DEVICE Spread spread_of_column(In<T> in, Index col, Summary<double> summary) {
  Moments moments = summary.moments;
  double unit = 1;
  // Squares of doubles can overflow. That rare column is read again, in a unit of 2^600.
  if (sizeof(T) == sizeof(double) && !std::isfinite(moments.squared_deviations())) {
    unit = 0x1p600;
    moments = {moments.count, in.at(0, col) / unit, 0, 0};
    for (Index i = 0; i < in.rows && std::isfinite(moments.squares); ++i) {
      const double deviation = in.at(i, col) / unit - moments.pivot;
      moments.sum += deviation;
      moments.squares += deviation * deviation;
    }
  }
  return {moments.pivot * unit, moments.mean_offset() * unit,
          std::sqrt(moments.squared_deviations() / moments.count) * unit};
}

template <class T>
LUMAT_ANY_DEVICE void store_scaling(Out<T> out, Index col, Scaling<T> scaling) {
  out.at(kCentreRow, col) = scaling.centre;
  out.at(kGainRow, col) = scaling.gain;
  out.at(kOffsetRow, col) = scaling.offset;
}

template <class T>
LUMAT_ANY_DEVICE void scale_channel(Out<T> out, In<T> in, const BatchNorm& norm, Index col) {
  const auto of = [col](const void* row) -> double { return static_cast<const T*>(row)[col]; };
  const Spread spread = norm.mean != nullptr
                            ? Spread{of(norm.mean), 0, std::sqrt(of(norm.variance))}
                            : spread_of_column(in, col, load_summary(norm.summaries, col));
  norm.moments.at(kMeanRow, col) = spread.pivot + spread.offset;
  norm.moments.at(kDeviationRow, col) = spread.deviation;
  store_scaling(out, col, spread.scaling<T>(norm.epsilon, of(norm.gain), of(norm.bias)));
}

// With g the result's gradient and z the standardized input, the input's gradient is
// (g - mean g - z·mean(g·z))·factor. The table has the scaling that gives z, and then these rows.
enum GradientRow : std::uint8_t {
  kMeanGradRow = kScalingRows,
  kMeanProductRow,
  kFactorRow,
  kGradientRows
};

template <class T>
struct GradientTable {
  Out<T> table;
  BatchNormGrad norm;
  Index count;  // of the input's rows

  LUMAT_ANY_DEVICE void begin_channel(Index col) const {
    const Spread spread{norm.moments.at(kMeanRow, col), 0, norm.moments.at(kDeviationRow, col)};
    store_scaling(table, col, spread.scaling<T>(norm.epsilon, 1, 0));
    table.at(kFactorRow, col) = table.at(kGainRow, col) * static_cast<const T*>(norm.gain)[col];
  }

  // Takes the sums of g and of g·z.
  LUMAT_ANY_DEVICE void finish_channel(Index col, double grads, double products) const {
    static_cast<T*>(norm.bias_grad)[col] = static_cast<T>(grads);
    static_cast<T*>(norm.gain_grad)[col] = static_cast<T>(products);
    const auto mean = [&](double sum) {
      return static_cast<T>(norm.moments_are_of_input ? sum / static_cast<double>(count) : 0);
    };
    table.at(kMeanGradRow, col) = mean(grads);
    table.at(kMeanProductRow, col) = mean(products);
  }
};

}  // namespace lumat
