// gain·(x - mean) / sqrt(variance + epsilon) + bias along each row, and its gradient at x.
// A group takes a row, and its later passes find the row in cache.
#include "kernels/cuda/group_row.cuh"
#include "kernels/standardize.h"

namespace lumat::cuda {
namespace {

template <class T>
struct Standardized {
  const T* elements;
  Scaling<T> scaling;

  __device__ Standardized(GroupRow row, In<T> in, double epsilon) : elements(in.row(row.number)) {
    const auto count = static_cast<double>(in.cols);
    // Measured from the first element, the mean of equal values is exact.
    const double pivot = elements[0];
    const double sum = row.sum<T>([&](Index col) { return elements[col] - pivot; });
    const double mean = pivot + sum / count;
    const double squares = row.sum<T>([&](Index col) {
      const double deviation = elements[col] - mean;
      return deviation * deviation;
    });
    scaling = standardizing<T>({count, mean, sum - count * (mean - pivot), squares}, epsilon);
  }

  __device__ T operator[](Index col) const {
    return (elements[col] - scaling.centre) * scaling.gain + scaling.offset;
  }
};

template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS layer_norm_kernel(Out<T> out, In<T> in, In<T> gain,
                                                         In<T> bias, double epsilon) {
  const GroupRow row(in);
  const Standardized<T> z(row, in, epsilon);
  const Index i = row.number;
  row.for_each_column([&](Index j) { out.at(i, j) = z[j] * gain.at(i, j) + bias.at(i, j); });
}

// (g - mean g - z·mean(g·z)) / deviation, with g = err·gain and z the standardized input.
template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS layer_norm_grad_kernel(Out<T> out, In<T> errors, In<T> in,
                                                              In<T> gain, double epsilon) {
  const GroupRow row(in);
  const Standardized<T> z(row, in, epsilon);
  const Index i = row.number;
  const auto g = [&](Index j) { return errors.at(i, j) * gain.at(i, j); };
  const auto count = static_cast<double>(in.cols);
  const T mean = static_cast<T>(row.sum<T>(g) / count);
  const T along_z = static_cast<T>(row.sum<T>([&](Index j) { return g(j) * z[j]; }) / count);
  row.for_each_column(
      [&](Index j) { out.at(i, j) = (g(j) - mean - z[j] * along_z) * z.scaling.gain; });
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
