// The last pass of normalize. A thread keeps its columns' centre, gain and offset for several rows:
// fetching them for each element would quadruple the loads, and wide rows do not fit the L1 cache.
#pragma once

#include "kernels/cuda/elementwise/formulas.cuh"
#include "kernels/cuda/elementwise/operands.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {

// A thread's rows lie far apart, so that a warp reads on across the ends of narrow ones.
template <class T, int kWidth>
struct RescaleStep {
  static constexpr int kRows = kWidth == 1 ? 8 : 4;
  using Wide = Pack<T, kWidth>;

  Out<T> out;
  In<T> in;
  const T* centre;
  const T* gain;
  const T* offset;
  Index rows_apart;

  struct Loaded {
    Wide centre, gain, offset;
    Wide x[kRows];
  };

  __device__ Loaded load(Index row, Index pack) const {
    const Index col = pack * kWidth;
    Loaded loaded{Wide::load(centre + col), Wide::load(gain + col), Wide::load(offset + col), {}};
    LUMAT_UNROLL
    for (int k = 0; k < kRows; ++k, row += rows_apart) {
      if (row < in.rows) loaded.x[k] = Wide::load(in.row(row) + col);
    }
    return loaded;
  }

  __device__ void store(Index row, Index pack, Loaded loaded) const {
    LUMAT_UNROLL
    for (int k = 0; k < kRows; ++k, row += rows_apart) {
      Wide x = loaded.x[k];
      LUMAT_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        x.values[i] = formulas::rescale(x.values[i], loaded.centre.values[i], loaded.gain.values[i],
                                        loaded.offset.values[i]);
      }
      if (row < in.rows) x.store(out.row(row) + pack * kWidth);
    }
  }
};

// Whether the formula `rescale` is given a matrix and three rows.
inline bool rescales_columns(const MapArguments& arguments) {
  const auto is_row = [](const Operand& input) {
    return input.row_step == 0 && input.col_step == 1;
  };
  const std::span inputs(arguments.inputs);
  return inputs[0].col_step == 1 && std::all_of(inputs.begin() + 1, inputs.end(), is_row);
}

template <class T>
void rescale_columns(Out<T> out, const MapArguments& arguments) {
  const auto input = [&](int k) { return static_cast<const T*>(arguments.inputs[k].data); };
  const In<T> in{input(0), out.rows, out.cols, arguments.inputs[0].row_step};
  const auto run = [&]<int kWidth>() {
    using Step = RescaleStep<T, kWidth>;
    const Index apart = ceil_div(out.rows, Step::kRows);
    each_element<1>(apart, out.cols / kWidth, Step{out, in, input(1), input(2), input(3), apart});
  };
  if (packed_columns(out, arguments.inputs) < out.cols) return run.template operator()<1>();
  run.template operator()<kFullWidth<T>>();
}

}  // namespace lumat::cuda
