// The cross-entropy of each row's softmax with a label, and its gradient. No softmax is stored.
// The loss reads a row once. So does the gradient, unless the row is too wide to hold.
#include "kernels/cuda/normalize/exponentiate.cuh"
#include "kernels/cuda/reduce/rows.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

// An operation on held rows, and the sink of a reduction for wider ones.
template <class T>
struct Loss {
  Out<T> column;
  In<T> logits;
  const Index* labels;

  template <class Row>
  __device__ void operator()(Row& row) const {
    const ExpSumOf<T> sum = exponentiate(row, SoftmaxForm::plain);
    if (row.is_leader()) put(row.number(), 0, sum);
  }

  // The logit meets the shift first, since a large one would swallow the logarithm.
  __device__ void put(Index row, Index, ExpSumOf<T> sum) const {
    column.at(row, 0) = (sum.shift - logits.at(row, labels[row] - 1)) + std::log(sum.divisor());
  }
};

template <class T>
void cross_entropy(Out<T> column, In<T> logits, const Index* labels) {
  const Loss<T> loss{column, logits, labels};
  if (!for_each_held_row(loss, logits)) reduce_each_row<OnlineExpSum<T>>(logits, loss);
}

// grad·(softmax - onehot) along one row.
template <class T>
struct RowGrad {
  T shift;
  T gain;
  T grad;
  Index label;

  __device__ T operator()(Index col, T exponential) const {
    const T probability = exponential * gain;
    return grad * (col == label ? probability - 1 : probability);
  }
};

// An operation on held rows. For wider ones it is the sink of a reduction, and then a step.
template <class T>
struct LossGrad {
  Out<T> out;
  In<T> grads;
  In<T> logits;
  const Index* labels;
  RowGrad<T>* of_rows;

  __device__ RowGrad<T> of_row(Index row, ExpSumOf<T> sum) const {
    return {sum.shift, 1 / sum.divisor(), grads.at(row, 0), labels[row] - 1};
  }

  template <class Row>
  __device__ void operator()(Row& row) const {
    row.store(out, of_row(row.number(), exponentiate(row, SoftmaxForm::plain)));
  }

  __device__ void put(Index row, Index, ExpSumOf<T> sum) const { of_rows[row] = of_row(row, sum); }
  __device__ T load(Index row, Index col) const { return logits.at(row, col); }
  __device__ void store(Index row, Index col, T logit) const {
    const RowGrad<T> grad = of_rows[row];
    out.at(row, col) = grad(col, std::exp(logit - grad.shift));
  }
};

template <class T>
void cross_entropy_grad(Out<T> out, In<T> grads, In<T> logits, const Index* labels) {
  LossGrad<T> grad{out, grads, logits, labels, nullptr};
  if (for_each_held_row<InSharedMemory>(grad, logits)) return;
  const Buffer<RowGrad<T>> of_rows(scratch_pool(), logits.rows);
  grad.of_rows = of_rows.data();
  reduce_each_row<OnlineExpSum<T>>(logits, grad);
  each_element(logits.rows, logits.cols, grad);
}

}  // namespace

void install_cross_entropy(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<cross_entropy<T>>(kernels.cross_entropy);
    bind<cross_entropy_grad<T>>(kernels.cross_entropy_grad);
  });
}

}  // namespace lumat::cuda
