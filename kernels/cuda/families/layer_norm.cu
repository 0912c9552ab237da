// gain·(x - mean) / sqrt(variance + epsilon) + bias along each row, and its gradient at x.
// A group takes a row, and its later passes find the row in cache.
#include "kernels/cuda/helpers/group_row.cuh"
#include "kernels/standardize.h"

namespace lumat::cuda {
namespace {

template <class T>
struct Standardizer {
  Scaling<T> scaling;

  __device__ Standardizer(GroupRow<T> row, In<T> in, double epsilon) {
    const auto count = static_cast<double>(in.cols);
    // Measured from the first element, the mean of equal values is exact.
    const double pivot = in.at(row.number, 0);
    const double sum = row.sum([&](T x) { return x - pivot; }, in);
    const double mean = pivot + sum / count;
    const double squares = row.sum([&](T x) { return (x - mean) * (x - mean); }, in);
    scaling = standardizing<T>({count, mean, sum - count * (mean - pivot), squares}, epsilon);
  }

  __device__ T operator()(T x) const {
    return (x - scaling.centre) * scaling.gain + scaling.offset;
  }
};

template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS layer_norm_kernel(Out<T> out, In<T> in, In<T> gains,
                                                         In<T> biases, double epsilon) {
  const GroupRow<T> row(in);
  const Standardizer<T> z(row, in, epsilon);
  const auto store = [&](Index col, T x, T gain, T bias) {
    out.at(row.number, col) = z(x) * gain + bias;
  };
  row.for_each_column(store, in, gains, biases);
}

// (g - mean g - z·mean(g·z)) / deviation, with g = err·gain and z the standardized input.
template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS layer_norm_grad_kernel(Out<T> out, In<T> errors, In<T> in,
                                                              In<T> gains, double epsilon) {
  const GroupRow<T> row(in);
  const Standardizer<T> z(row, in, epsilon);
  const auto mean_of = [&](auto term) {
    return static_cast<T>(row.sum(term, errors, gains, in) / static_cast<double>(in.cols));
  };
  const T mean = mean_of([](T err, T gain, T) { return err * gain; });
  const T along_z = mean_of([&](T err, T gain, T x) { return err * gain * z(x); });
  const auto store = [&](Index col, T err, T gain, T x) {
    out.at(row.number, col) = (err * gain - mean - z(x) * along_z) * z.scaling.gain;
  };
  row.for_each_column(store, errors, gains, in);
}

template <class T>
void layer_norm(Out<T> out, In<T> in, In<T> gain, In<T> bias, double epsilon) {
  launch(layer_norm_kernel<T>, group_for_each_row(in), out, in, gain, bias, epsilon);
}

template <class T>
void layer_norm_grad(Out<T> out, In<T> errors, In<T> in, In<T> gain, double epsilon) {
  launch(layer_norm_grad_kernel<T>, group_for_each_row(in), out, errors, in, gain, epsilon);
}

}  // namespace

void install_layer_norm(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<layer_norm<T>>(kernels.layer_norm);
    bind<layer_norm_grad<T>>(kernels.layer_norm_grad);
  });
}

}  // namespace lumat::cuda
