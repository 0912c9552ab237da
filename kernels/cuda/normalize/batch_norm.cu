// Batch normalization: the scaling of each channel, and all three gradients in two passes.
#include "kernels/common/normalize/batch_norm.h"
#include "kernels/cuda/reduce/columns.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

template <class T>
__global__ void scale_channels_kernel(Out<T> out, In<T> in, BatchNorm norm) {
  const Index col = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (col < in.cols) scale_channel(out, in, norm, col);
}

template <class T>
__global__ void begin_channels_kernel(GradientTable<T> gradient) {
  const Index col = Index{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (col < gradient.table.cols) gradient.begin_channel(col);
}

LaunchShape thread_for_each(Index channels) {
  return {ceil_div(channels, kBlockThreads), kBlockThreads};
}

template <class T>
void batch_norm(Out<T> out, In<T> in, const BatchNorm& norm) {
  launch(scale_channels_kernel<T>, thread_for_each(in.cols), out, in, norm);
}

template <class T>
struct Terms {
  T grad;
  T product;  // with the standardized input
};

template <class T>
struct SumTerms {
  using State = Terms<Total<T>>;

  __device__ static State identity() { return {}; }
  __device__ static State merge(State a, State b) {
    a.grad.add(b.grad);
    a.product.add(b.product);
    return a;
  }
  template <int N, class Position>
  __device__ static void add(State& state, const Terms<T> (&x)[N], Position) {
    Terms<T> sums = x[0];
    LUMAT_UNROLL
    for (int i = 1; i < N; ++i) sums = {sums.grad + x[i].grad, sums.product + x[i].product};
    state.grad.add(sums.grad);
    state.product.add(sums.product);
  }
};

// The source of the terms, the sink of their sums, and then the source of the input's gradient.
template <class T>
struct Backward {
  Index rows;
  Index cols;
  In<T> grad;
  In<T> in;
  GradientTable<T> gradient;

  __device__ T standardized(Index row, Index col) const {
    const Out<T>& table = gradient.table;
    return (in.at(row, col) - table.at(kCentreRow, col)) * table.at(kGainRow, col) +
           table.at(kOffsetRow, col);
  }
  __device__ void put(Index, Index col, Terms<Total<T>> sums) const {
    gradient.finish_channel(col, sums.grad.value(), sums.product.value());
  }
  __device__ T operator()(Index row, Index col) const {
    const Out<T>& table = gradient.table;
    const T explained =
        standardized(row, col) * table.at(kMeanProductRow, col) + table.at(kMeanGradRow, col);
    return (grad.at(row, col) - explained) * table.at(kFactorRow, col);
  }
};

template <int kWidth, class T>
__device__ Terms<T> load_at(const Backward<T>& source, Index row, Index col) {
  const T grad = source.grad.at(row, col);
  return {grad, grad * source.standardized(row, col)};
}

template <class T>
__device__ Pack<Terms<T>, 1> elements_from(const Backward<T>&, Terms<T> loaded) {
  return {loaded};
}

template <class T>
void batch_norm_grad(Out<T> out, In<T> grad, In<T> in, const BatchNormGrad& norm) {
  const Buffer<T> table(scratch_pool(), kGradientRows * in.cols);
  const GradientTable<T> gradient{{table.data(), kGradientRows, in.cols, in.cols}, norm, in.rows};
  const Backward<T> backward{in.rows, in.cols, grad, in, gradient};
  launch(begin_channels_kernel<T>, thread_for_each(in.cols), gradient);
  reduce_columns_with<SumTerms<T>, T>(
      reduce_slices_kernel<SumTerms<T>, Terms<T>, 1, Backward<T>, AllRows, Backward<T>>, 1,
      backward, AllRows{in.rows}, backward);
  if (out.rows > 0) fill_from(out, backward);
}

}  // namespace

void install_batch_norm(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<batch_norm<T>>(kernels.batch_norm);
    bind<batch_norm_grad<T>>(kernels.batch_norm_grad);
  });
}

}  // namespace lumat::cuda
