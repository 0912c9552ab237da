// The steps of LSTM and GRU layers, and their gradient. Each step is a product and one kernel.
#include "kernels/cuda/blas_product.h"
#include "kernels/cuda/helpers/each_element.cuh"
#include "kernels/cuda/helpers/formulas.cuh"
#include "kernels/recurrence.h"

namespace lumat::cuda {
namespace {

#define LUMAT_ON_DEVICE __device__ inline
#include "kernels/gates.inc"

struct HiddenUnit {
  Index number;
  Index block_width;

  template <class T>
  __device__ T get(const T* row, int block) const {
    return row[block * block_width + number];
  }
  template <class T>
  __device__ void set(T* row, int block, T value) const {
    row[block * block_width + number] = value;
  }
};

// A thread takes one hidden unit of one sequence.
template <class Formulas, class Buffers>
struct GatesStep {
  Buffers buffers;
  const Index* first_rows;
  Index row_offset;
  Index units;

  __device__ Index load(Index sequence, Index) const { return first_rows[sequence] + row_offset; }
  __device__ void store(Index sequence, Index unit, Index row) const {
    Formulas::apply(HiddenUnit{unit, units}, buffers, sequence, row);
  }
};

template <class Buffers>
void apply_gates(const Buffers& buffers, const Recurrence& of, Index step) {
  const auto apply = [&]<class Formulas>(Formulas) {
    each_element<1>(
        of.active_at(step), of.units(),
        GatesStep<Formulas, Buffers>{buffers, of.first_rows, step * of.row_step, of.units()});
  };
  of.cell == Cell::lstm ? apply(gates::Lstm()) : apply(gates::Gru());
}

template <class T>
void recur(const Recurrence& of) {
  const Index width = of.weight.rows;
  const Buffer<T> recurrent(scratch_pool(), of.active_at(0) * width);
  const Gates<T> buffers(of, {recurrent.data(), of.active_at(0), width, width});
  for (Index step = 0; step < of.steps(); ++step) {
    const Index count = of.active_at(step);
    multiply_with_blas<T>({recurrent.data(), count, width, width},
                          hidden_of<const T>(of.state, 0, count, of.units()), of.weight,
                          {1, 0, false, true, of.allow_tf32});
    apply_gates(buffers, of, step);
  }
}

template <class T>
void recur_grad(const RecurrenceGrad& grad, const Recurrence& of) {
  const Index width = of.weight.rows;
  const Buffer<T> recurrent(scratch_pool(), of.active_at(0) * width);
  const GatesGrad<T> buffers(grad, of, {recurrent.data(), of.active_at(0), width, width});
  for (Index step = of.steps() - 1; step >= 0; --step) {
    const Index count = of.active_at(step);
    apply_gates(buffers, of, step);
    multiply_with_blas<T>(hidden_of<T>(grad.state, 0, count, of.units()),
                          {recurrent.data(), count, width, width}, of.weight,
                          {1, 1, false, false, of.allow_tf32});
  }
}

}  // namespace

void install_recurrence(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<recur<T>>(kernels.recur);
    bind<recur_grad<T>>(kernels.recur_grad);
  });
}

}  // namespace lumat::cuda
