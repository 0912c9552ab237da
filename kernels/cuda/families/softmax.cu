// softmax(x) = exp(x - max) / Σ exp(x - max) along each row, its logarithm and its gradient.
// A row is read once if it fits in a block's registers and shared memory, and twice otherwise.
#include "kernels/cuda/helpers/group_row.cuh"
#include "kernels/cuda/helpers/rows.cuh"
#include "kernels/formula_table.h"

namespace lumat::cuda {
namespace {

// Two such blocks fit a multiprocessor, so that one loads while the other computes.
constexpr int kHalfBlock = kMaxBlockThreads / 2;

// NaN need not reach the maximum, since it reaches the sum.
template <class T>
struct Peak {
  __device__ static T identity() { return -kInfinity<T>; }
  __device__ static T merge(T a, T b) { return std::fmax(a, b); }

  template <int kWidth>
  __device__ static T of(Pack<T, kWidth> pack) {
    T peak = pack.values[0];
    LUMAT_UNROLL
    for (int i = 1; i < kWidth; ++i) peak = merge(peak, pack.values[i]);
    return peak;
  }
};

template <class T>
struct Plus {
  __device__ static T identity() { return 0; }
  __device__ static T merge(T a, T b) { return a + b; }
};

// Turns x into exp(x - peak), or for the logarithm into x - peak. Returns the sum of exponentials.
template <class T, int kWidth>
__device__ T exponentiate(Pack<T, kWidth>& pack, T peak, SoftmaxForm form) {
  T sum = 0;
  LUMAT_UNROLL
  for (T& x : pack.values) {
    const T exponential = std::exp(x - peak);
    x = form == SoftmaxForm::plain ? exponential : x - peak;
    sum += exponential;
  }
  return sum;
}

// Both forms end with x·gain + offset.
template <class T>
struct Finish {
  T gain;
  T offset;

  __device__ Finish(T sum, SoftmaxForm form)
      : gain(form == SoftmaxForm::plain ? 1 / sum : 1),
        offset(form == SoftmaxForm::plain ? 0 : -std::log(sum)) {}

  template <int kWidth>
  __device__ void store(Pack<T, kWidth> pack, T* to) const {
    LUMAT_UNROLL
    for (T& x : pack.values) x = x * gain + offset;
    store_anywhere(pack, to);
  }
};

// A thread's share of a row, in registers.
template <class T, int kWidth, int kPacks>
struct InRegisters {
  static constexpr int kPackWidth = kWidth;
  Pack<T, kWidth> packs[kPacks];

  // Calls visit(pack, number) for this thread's packs among the first `count`.
  template <class Visit>
  __device__ void for_each(int count, Visit visit) {
    LUMAT_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      const int number = lane_in_group() + k * group_size();
      if (number < count) visit(packs[k], number);
    }
  }
};

// The same in shared memory, for a block of kHalfBlock threads. Each touches only its own packs, so
// no barrier is needed.
template <class T>
struct InSharedMemory {
  static constexpr int kPackWidth = kFullWidth<T>;

  template <class Visit>
  __device__ void for_each(int count, Visit visit) {
    auto* packs = shared_array<Pack<T, kPackWidth>>(kGroupScratchBytes);
    LUMAT_UNROLL_BY_4
    for (int number = lane_in_group(); number < count; number += kHalfBlock) {
      visit(packs[number], number);
    }
  }
};

// For rows that fill the registers however they are aligned, and go on in shared memory.
template <class T, int kPacks>
struct InBoth {
  static constexpr int kPackWidth = kFullWidth<T>;
  Pack<T, kPackWidth> packs[kPacks];

  template <class Visit>
  __device__ void for_each(int count, Visit visit) {
    constexpr int kInRegisters = kPacks * kHalfBlock;
    InSharedMemory<T>().for_each(count - kInRegisters,
                                 [&](auto& pack, int k) { visit(pack, kInRegisters + k); });
    LUMAT_UNROLL
    for (int k = 0; k < kPacks; ++k) visit(packs[k], lane_in_group() + k * kHalfBlock);
  }
};

// Each thread keeps at most one edge element, so a group must have as many lanes as a row has
// edges.
template <class T, class Held>
__global__ void __launch_bounds__(kMaxBlockThreads)
    softmax_kernel(Out<T> out, In<T> in, SoftmaxForm form) {
  using Wide = Pack<T, Held::kPackWidth>;
  const bool has_row = group_number() < in.rows;
  const T* from = in.row(has_row ? group_number() : 0);
  T* to = out.row(has_row ? group_number() : 0);
  const RowLayout<T, Held::kPackWidth> layout(from, has_row ? static_cast<int>(in.cols) : 0);
  const bool has_edge = lane_in_group() < layout.edges;
  const int edge_column = layout.edge_column(lane_in_group());

  Held held;
  held.for_each(layout.packs, [&](Wide& pack, int number) {
    pack = Wide::load(from + layout.pack_column(number));
  });
  Pack<T, 1> edge{has_edge ? from[edge_column] : -kInfinity<T>};

  T peak = Peak<T>::of(edge);
  held.for_each(layout.packs, [&](Wide& pack, int) { peak = std::fmax(peak, Peak<T>::of(pack)); });
  peak = merge_group<Peak<T>>(peak);

  T sum = has_edge ? exponentiate(edge, peak, form) : 0;
  held.for_each(layout.packs, [&](Wide& pack, int) { sum += exponentiate(pack, peak, form); });
  const Finish<T> finish(merge_group<Plus<T>>(sum), form);

  held.for_each(layout.packs, [&](Wide& pack, int number) {
    finish.store(pack, to + layout.pack_column(number));
  });
  if (has_edge) finish.store(edge, to + edge_column);
}

template <int kWidth, int kPacks, class T>
void softmax_in_registers(Out<T> out, In<T> in, SoftmaxForm form) {
  const Index needed = ceil_div(in.cols / kWidth, kPacks);
  const int lanes = needed > kWarp ? static_cast<int>(round_up(needed, kWarp))
                                   : power_of_two_for(needed, 2 * kWidth - 1, kWarp);
  launch(softmax_kernel<T, InRegisters<T, kWidth, kPacks>>, groups_of(lanes, in.rows), out, in,
         form);
}

// Leaves the shift, gain and offset of each row side by side.
template <class T>
struct FinishSink {
  static constexpr Index kPerRow = 3;
  T* rows;
  SoftmaxForm form;

  __device__ void put(Index row, Index, ExpSum sum) const {
    const Finish<T> finish(static_cast<T>(softmax_divisor(sum)), form);
    rows[row * kPerRow] = static_cast<T>(sum.shift);
    rows[row * kPerRow + 1] = finish.gain;
    rows[row * kPerRow + 2] = finish.offset;
  }
};

template <class T>
void softmax_in_two_passes(Out<T> out, In<T> in, SoftmaxForm form) {
  constexpr Index kPerRow = FinishSink<T>::kPerRow;
  const Buffer<T> rows(scratch_pool(), in.rows * kPerRow);
  reduce_each_row<reducers::LogSumExp<T>>(in, FinishSink<T>{rows.data(), form});

  const bool plain = form == SoftmaxForm::plain;
  MapArguments arguments{{{in.data, in.stride, 1, 0}}};
  for (int k = 0; k < kPerRow; ++k) arguments.inputs[k + 1] = {rows.data() + k, kPerRow, 0, 0};
  const Formula formula = plain ? Formula::rescale_exp : Formula::rescale;
  current_gpu().table()[kDTypeOf<T>].map({out.data, out.rows, out.cols, out.stride, kDTypeOf<T>},
                                         formula, arguments);
}

template <class T>
void softmax(Out<T> out, In<T> in, SoftmaxForm form) {
  constexpr int kWidth = kFullWidth<T>;
  constexpr Index kNarrow = 64;
  const Index packs = in.cols / kWidth;
  if (in.cols <= kNarrow) return softmax_in_registers<1, 8>(out, in, form);
  if (packs <= 4 * kHalfBlock) return softmax_in_registers<kWidth, 4>(out, in, form);
  // Beside double's exponential, there are no registers for so many packs.
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  if constexpr (kIsFloat) {
    if (packs <= 8 * kHalfBlock) return softmax_in_registers<kWidth, 8>(out, in, form);
  }

  constexpr int kPacksInRegisters = kIsFloat ? 6 : 0;
  using Held = std::conditional_t<kIsFloat, InBoth<T, kPacksInRegisters>, InSharedMemory<T>>;
  const Index shared_bytes = kGroupScratchBytes + (packs - Index{kPacksInRegisters} * kHalfBlock) *
                                                      Index{sizeof(Pack<T, kWidth>)};
  if (shared_bytes > current_gpu().shared_memory_limit())
    return softmax_in_two_passes(out, in, form);
  launch(softmax_kernel<T, Held>, {in.rows, kHalfBlock, 1, shared_bytes}, out, in, form);
}

// y·(err - Σ err·y). The second pass finds the row in cache.
template <class T>
__global__ void LUMAT_GROUP_ROW_BOUNDS softmax_grad_kernel(Out<T> out, In<T> errors,
                                                           In<T> outputs) {
  const GroupRow<T> row(errors);
  const T expected = static_cast<T>(row.sum([](T err, T y) { return err * y; }, errors, outputs));
  const auto store = [&](Index col, T err, T y) { out.at(row.number, col) = y * (err - expected); };
  row.for_each_column(store, errors, outputs);
}

template <class T>
void softmax_grad(Out<T> out, In<T> errors, In<T> outputs) {
  launch(softmax_grad_kernel<T>, group_for_each_row(errors), out, errors, outputs);
}

}  // namespace

void install_softmax(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<softmax<T>>(kernels.softmax);
    bind<softmax_grad<T>>(kernels.softmax_grad);
  });
}

}  // namespace lumat::cuda
