// softmax(x) = exp(x - max) / Σ exp(x - max) along each row, its logarithm and its gradient.
// A row is read once if it fits in a block's registers and shared memory, and twice otherwise.
#include "kernels/common/elementwise/formula_table.h"
#include "kernels/cuda/normalize/exponentiate.cuh"
#include "kernels/cuda/reduce/rows.cuh"

namespace lumat::cuda {
namespace {

// Both forms end with x·gain + offset.
template <class T>
struct Finish {
  T gain;
  T offset;

  __device__ Finish(T sum, SoftmaxForm form)
      : gain(form == SoftmaxForm::plain ? 1 / sum : 1),
        offset(form == SoftmaxForm::plain ? 0 : -std::log(sum)) {}
};

template <class T>
struct Softmax {
  Out<T> out;
  SoftmaxForm form;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const Finish<T> finish(exponentiate(row, form).sum, form);
    row.store(out, [&](Index, T x) { return x * finish.gain + finish.offset; });
  }
};

// Leaves the shift, gain and offset of each row side by side.
template <class T>
struct FinishSink {
  static constexpr Index kPerRow = 3;
  T* rows;
  SoftmaxForm form;

  __device__ void put(Index row, Index, ExpSumOf<T> sum) const {
    const Finish<T> finish(sum.divisor(), form);
    rows[row * kPerRow] = sum.shift;
    rows[row * kPerRow + 1] = finish.gain;
    rows[row * kPerRow + 2] = finish.offset;
  }
};

template <class T>
void softmax_in_two_passes(Out<T> out, In<T> in, SoftmaxForm form) {
  constexpr Index kPerRow = FinishSink<T>::kPerRow;
  const Buffer<T> rows(scratch_pool(), in.rows * kPerRow);
  reduce_each_row<OnlineExpSum<T>>(in, FinishSink<T>{rows.data(), form});

  const bool plain = form == SoftmaxForm::plain;
  MapArguments arguments{{{in.data, in.stride, 1, 0}}};
  for (int k = 0; k < kPerRow; ++k) arguments.inputs[k + 1] = {rows.data() + k, kPerRow, 0, 0};
  const Formula formula = plain ? Formula::rescale_exp : Formula::rescale;
  current_gpu().table()[kDTypeOf<T>].map({out.data, out.rows, out.cols, out.stride, kDTypeOf<T>},
                                         formula, arguments);
}

template <class Item>
using InMoreRegisters = InRegisters<Item, 8>;

template <class T>
void softmax(Out<T> out, In<T> in, SoftmaxForm form) {
  const Softmax<T> operation{out, form};
  // Double's exponential leaves no registers for more packs.
  if constexpr (std::is_same_v<T, float>) {
    if (for_each_held_row<InMoreRegisters, InBoth>(operation, in)) return;
  } else {
    if (for_each_held_row<InSharedMemory>(operation, in)) return;
  }
  softmax_in_two_passes(out, in, form);
}

// y·(grad - Σ grad·y)
template <class T>
struct SoftmaxGrad {
  Out<T> out;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const T expected = row.sum([](T grad, T y) { return grad * y; });
    row.store(out, [&](Index, T grad, T y) { return y * (grad - expected); });
  }
};

template <class T>
void softmax_grad(Out<T> out, In<T> grads, In<T> outputs) {
  for_each_held_row<InSharedMemory, NotHeld>(SoftmaxGrad<T>{out}, grads, outputs);
}

}  // namespace

void install_softmax(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<softmax<T>>(kernels.softmax);
    bind<softmax_grad<T>>(kernels.softmax_grad);
  });
}

}  // namespace lumat::cuda
