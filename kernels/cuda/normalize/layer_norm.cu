// gain·(x - mean) / sqrt(variance + epsilon) + bias along each row, and its gradients.
#include "kernels/cuda/normalize/held_row.cuh"
#include "kernels/cuda/reduce/unit.cuh"

namespace lumat::cuda {
namespace {

// NaN need not reach the extremes, since it reaches the sums.
template <class T>
struct Range {
  T min;
  T max;

  __device__ static Range identity() { return {kInfinity<T>, -kInfinity<T>}; }
  __device__ static Range merge(Range a, Range b) {
    return {std::fmin(a.min, b.min), std::fmax(a.max, b.max)};
  }
};

// (x - mean) / sqrt(variance + epsilon). The mean does not fit a T, so the offset carries what the
// centre misses.
template <class T>
struct Standardizer {
  T centre;
  T gain;
  T offset;

  __device__ T operator()(T x) const { return (x - centre) * gain + offset; }
};

// For the first of the row's inputs.
template <class Row, class T>
__device__ Standardizer<T> standardizer_of(Row& row, T root_of_epsilon) {
  const auto range = row.reduce(Range<T>(), [](T x, auto...) { return Range<T>{x, x}; });
  const Unit<T> unit(std::fmax(-range.min, range.max));
  const T scale = unit.reciprocal();
  const T per_element = 1 / row.length();

  // Measured from one of the values, the mean of equal ones is exact.
  const T least = range.min * scale;
  const T centre = least + row.sum([&](T x, auto...) { return x * scale - least; }) * per_element;
  const Sums<T, 2> sums = row.two_sums([&](T x, auto...) {
    const T deviation = x * scale - centre;
    return Sums<T, 2>{deviation, deviation * deviation};
  });
  const T missed = sums.values[0] * per_element;
  const T variance = sums.values[1] * per_element - missed * missed;

  const T spread = std::sqrt(variance < 0 ? 0 : variance) * unit.size();
  const T gain = 1 / std::hypot(spread, root_of_epsilon);
  return {centre * unit.size(), gain, -missed * unit.size() * gain};
}

template <class T>
struct LayerNorm {
  Out<T> out;
  In<T> gains;
  In<T> biases;
  T root_of_epsilon;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const Standardizer<T> z = standardizer_of(row, root_of_epsilon);
    const auto result = [&](Index, T x, T gain, T bias) { return z(x) * gain + bias; };
    row.store(out, result, gains, biases);
  }
};

// (g - mean g - z·mean(g·z)) / deviation, with g = grad·gain and z the standardized input.
template <class T>
struct LayerNormGrad {
  Out<T> out;
  Out<T> of_gain;
  In<T> gains;
  T root_of_epsilon;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const Standardizer<T> z = standardizer_of(row, root_of_epsilon);
    const auto terms = [&](T x, T grad, T gain) {
      return Sums<T, 2>{grad * gain, grad * gain * z(x)};
    };
    const Sums<T, 2> sums = row.two_sums(terms, gains);
    const T mean = sums.values[0] / row.length();
    const T along_z = sums.values[1] / row.length();
    const auto result = [&](Index, T x, T grad, T gain) {
      return (grad * gain - mean - z(x) * along_z) * z.gain;
    };
    row.store(out, result, gains);
    if (of_gain.rows > 0) row.store(of_gain, [&](Index, T x, T grad) { return grad * z(x); });
  }
};

template <class T>
void layer_norm(Out<T> out, In<T> in, In<T> gain, In<T> bias, double epsilon) {
  const LayerNorm<T> operation{out, gain, bias, static_cast<T>(std::sqrt(epsilon))};
  for_each_held_row<InSharedMemory, NotHeld>(operation, in);
}

template <class T>
void layer_norm_grad(Out<T> out, Out<T> of_gain, In<T> grads, In<T> in, In<T> gain,
                     double epsilon) {
  const LayerNormGrad<T> operation{out, of_gain, gain, static_cast<T>(std::sqrt(epsilon))};
  for_each_held_row<InSharedMemory, NotHeld>(operation, in, grads);
}

}  // namespace

void install_layer_norm(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<layer_norm<T>>(kernels.layer_norm);
    bind<layer_norm_grad<T>>(kernels.layer_norm_grad);
  });
}

}  // namespace lumat::cuda
