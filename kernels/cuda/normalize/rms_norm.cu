// gain·x / sqrt(mean x² + epsilon) along each row, and its gradient at x.
#include "kernels/cuda/normalize/exponentiate.cuh"
#include "kernels/cuda/reduce/unit.cuh"

namespace lumat::cuda {
namespace {

// For the first of the row's inputs.
template <class Row, class T>
__device__ T reciprocal_rms(Row& row, T root_of_epsilon) {
  const T per_element = 1 / row.length();
  const Unit<T> unit(row.reduce(Maximum<T>(), [](T x, auto...) { return std::abs(x); }));
  const T scale = unit.reciprocal();
  const T squares = row.sum([&](T x, auto...) { return (x * scale) * (x * scale); });
  return 1 / std::hypot(std::sqrt(squares * per_element) * unit.size(), root_of_epsilon);
}

template <class T>
struct RmsNorm {
  Out<T> out;
  In<T> gains;
  T root_of_epsilon;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const T factor = reciprocal_rms(row, root_of_epsilon);
    const auto result = [&](Index, T x, T gain) { return x * factor * gain; };
    row.store(out, result, gains);
  }
};

// (g - z·mean(g·z)) / rms, with g = grad·gain and z = x / rms.
template <class T>
struct RmsNormGrad {
  Out<T> out;
  In<T> gains;
  T root_of_epsilon;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const T factor = reciprocal_rms(row, root_of_epsilon);
    const auto term = [&](T x, T grad, T gain) { return grad * gain * (x * factor); };
    const T along_z = row.sum(term, gains) / row.length();
    const auto result = [&](Index, T x, T grad, T gain) {
      return (grad * gain - x * factor * along_z) * factor;
    };
    row.store(out, result, gains);
  }
};

template <class T>
void rms_norm(Out<T> out, In<T> in, In<T> gain, double epsilon) {
  for_each_held_row<NotHeld>(RmsNorm<T>{out, gain, static_cast<T>(std::sqrt(epsilon))}, in);
}

template <class T>
void rms_norm_grad(Out<T> out, In<T> grad, In<T> in, In<T> gain, double epsilon) {
  const RmsNormGrad<T> operation{out, gain, static_cast<T>(std::sqrt(epsilon))};
  for_each_held_row<NotHeld>(operation, in, grad);
}

}  // namespace

void install_rms_norm(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<rms_norm<T>>(kernels.rms_norm);
    bind<rms_norm_grad<T>>(kernels.rms_norm_grad);
  });
}

}  // namespace lumat::cuda
