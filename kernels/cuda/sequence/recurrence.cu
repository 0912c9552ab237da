// The steps of LSTM and GRU layers, and their gradient. Each step is a product and one kernel.
#include "kernels/common/sequence/recurrence.h"
#include "kernels/cuda/elementwise/formulas.cuh"
#include "kernels/cuda/product/blas_product.h"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

#define LUMAT_ON_DEVICE __device__ inline
#include "kernels/common/sequence/gates.inc"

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

// What a step multiplies by the weight: `values` themselves, or for a weight in bfloat16 a rounded
// copy. The gates keep that up to date, which spares each step a launch.
template <class T>
struct StepFactor {
  Out<T> values;
  Out<BFloat16> rounded;  // its data are null if there is none

  View first_rows(Index count) const {
    return rounded.data != nullptr ? View::of(rounded.some_rows(0, count))
                                   : View::of(values.some_rows(0, count));
  }
  __device__ void round(Index sequence, HiddenUnit unit) const {
    if (rounded.data == nullptr) return;
    for (Index col = unit.number; col < values.cols; col += unit.block_width)
      rounded.at(sequence, col) =
          to_16_bits<BFloat16>(static_cast<float>(values.at(sequence, col)));
  }
};

template <class T>
class HeldFactor {
 public:
  HeldFactor(Out<T> values, const Recurrence& of)
      : values_(values),
        stride_(of.weight.dtype == DType::bfloat16 ? round_up(values.cols, kAlignedBFloat16s) : 0),
        rounded_(scratch_pool(), values.rows * stride_) {}

  StepFactor<T> operator*() const {
    return {values_, {rounded_.data(), values_.rows, values_.cols, stride_}};
  }

 private:
  Out<T> values_;
  Index stride_;
  Buffer<BFloat16> rounded_;
};

// A thread takes one hidden unit of one sequence.
template <class Formulas, class Buffers, class T>
struct GatesStep {
  Buffers buffers;
  StepFactor<T> factor;
  const Index* first_rows;
  Index row_offset;
  Index units;

  __device__ Index load(Index sequence, Index) const { return first_rows[sequence] + row_offset; }
  __device__ void store(Index sequence, Index unit, Index row) const {
    Formulas::apply(HiddenUnit{unit, units}, buffers, sequence, row);
    factor.round(sequence, {unit, units});
  }
};

template <class Buffers, class T>
void apply_gates(const Buffers& buffers, StepFactor<T> factor, const Recurrence& of, Index step) {
  const auto apply = [&]<class Formulas>(Formulas) {
    each_element<1>(of.active_at(step), of.units(),
                    GatesStep<Formulas, Buffers, T>{buffers, factor, of.first_rows,
                                                    step * of.row_step, of.units()});
  };
  of.cell == Cell::lstm ? apply(gates::Lstm()) : apply(gates::Gru());
}

template <class T>
void recur(const Recurrence& of) {
  const Index width = of.weight.rows;
  const Buffer<T> recurrent(scratch_pool(), of.active_at(0) * width);
  const Gates<T> buffers(of, {recurrent.data(), of.active_at(0), width, width});
  const HeldFactor<T> held(hidden_of<T>(of.state, 0, of.active_at(0), of.units()), of);
  const StepFactor<T> hidden = *held;
  if (hidden.rounded.data != nullptr) {
    current_gpu().table()[kDTypeOf<T>].convert[static_cast<int>(DType::bfloat16)](
        View::of(hidden.rounded), View::of(hidden.values));
  }
  for (Index step = 0; step < of.steps(); ++step) {
    const Index count = of.active_at(step);
    multiply_with_blas(View::of(buffers.recurrent.some_rows(0, count)), hidden.first_rows(count),
                       of.weight, {1, 0, false, true, of.precision});
    apply_gates(buffers, hidden, of, step);
  }
}

template <class T>
void recur_grad(const RecurrenceGrad& grad, const Recurrence& of) {
  const Index width = of.weight.rows;
  const Buffer<T> recurrent(scratch_pool(), of.active_at(0) * width);
  const GatesGrad<T> buffers(grad, of, {recurrent.data(), of.active_at(0), width, width});
  const HeldFactor<T> of_gates(buffers.recurrent, of);
  for (Index step = of.steps() - 1; step >= 0; --step) {
    const Index count = of.active_at(step);
    apply_gates(buffers, *of_gates, of, step);
    multiply_with_blas(grad.state.block(0, 0, count, of.units()), (*of_gates).first_rows(count),
                       of.weight, {1, 1, false, false, of.precision});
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
