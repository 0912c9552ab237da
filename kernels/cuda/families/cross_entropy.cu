// The cross-entropy of each row's softmax with a label, and its gradient. No softmax is stored.
// A group takes a row, and its later passes find the row in cache.
#include "kernels/cuda/helpers/group_row.cuh"

namespace lumat::cuda {
namespace {

// The row's maximum as the shift. Without a finite one, the sum is NaN.
template <class T>
__device__ ExpSum exp_sum(GroupRow<T> row, In<T> logits) {
  using Max = reducers::Extreme<T, reducers::End::max>;
  T peak = Max::identity();
  row.for_each_column([&](Index, T x) { peak = Max::merge(peak, x); }, logits);
  peak = merge_group<Max>(peak);
  return {peak, row.sum([&](T x) { return std::exp(x - peak); }, logits)};
}

// The logit meets the shift first, since a large one would swallow the logarithm.
template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS cross_entropy_kernel(Out<T> column, In<T> logits,
                                                            const Index* labels) {
  const GroupRow<T> row(logits);
  const ExpSum sum = exp_sum(row, logits);
  if (row.cols == 0 || lane_in_group() != 0) return;
  const double below_shift = sum.shift - logits.at(row.number, labels[row.number] - 1);
  column.at(row.number, 0) = static_cast<T>(below_shift + std::log(sum.sum));
}

// err·(softmax - onehot)
template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS cross_entropy_grad_kernel(Out<T> out, In<T> errors,
                                                                 In<T> logits,
                                                                 const Index* labels) {
  const GroupRow<T> row(logits);
  const ExpSum sum = exp_sum(row, logits);
  const T shift = static_cast<T>(sum.shift);
  const T gain = static_cast<T>(1 / sum.sum);
  const T err = errors.at(row.number, 0);
  const Index label = labels[row.number] - 1;
  const auto store = [&](Index col, T x) {
    const T probability = std::exp(x - shift) * gain;
    out.at(row.number, col) = err * (col == label ? probability - 1 : probability);
  };
  row.for_each_column(store, logits);
}

template <class T>
void cross_entropy(Out<T> column, In<T> logits, const Index* labels) {
  launch(cross_entropy_kernel<T>, group_for_each_row(logits), column, logits, labels);
}

template <class T>
void cross_entropy_grad(Out<T> out, In<T> errors, In<T> logits, const Index* labels) {
  launch(cross_entropy_grad_kernel<T>, group_for_each_row(logits), out, errors, logits, labels);
}

}  // namespace

void install_cross_entropy(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<cross_entropy<T>>(kernels.cross_entropy);
    bind<cross_entropy_grad<T>>(kernels.cross_entropy_grad);
  });
}

}  // namespace lumat::cuda
