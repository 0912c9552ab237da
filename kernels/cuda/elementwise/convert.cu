// Conversions between dtypes.
#include "kernels/common/elementwise/formula_table.h"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

template <class T>
struct ElementOf {
  In<T> in;

  __device__ T operator()(Index row, Index col) const { return in.at(row, col); }
};

// Every product under autocast starts so, which makes wide loads and stores worth a kernel.
struct RoundPacksStep {
  static constexpr int kWidth = kFullWidth<BFloat16>;
  using Floats = Pack<float, kFullWidth<float>>;
  struct Loaded {
    Floats halves[2];
  };

  Out<BFloat16> out;
  In<float> in;

  __device__ Loaded load(Index row, Index pack) const {
    const float* from = in.row(row) + pack * kWidth;
    return {{Floats::load(from), Floats::load(from + kWidth / 2)}};
  }
  __device__ void store(Index row, Index pack, const Loaded& loaded) const {
    Pack<BFloat16, kWidth> rounded;
    LUMAT_UNROLL
    for (int i = 0; i < kWidth; ++i)
      rounded.values[i] = to_16_bits<BFloat16>(loaded.halves[i / 4].values[i % 4]);
    rounded.store(out.row(row) + pack * kWidth);
  }
};

template <class To, class From>
void convert(View out, View in) {
  if constexpr (std::is_same_v<To, BFloat16> && std::is_same_v<From, float>) {
    const RoundPacksStep step{out, in};
    if (is_packed(step.out) && is_packed(step.in))
      return each_element<2>(out.rows, out.cols / RoundPacksStep::kWidth, step);
  }
  if constexpr (std::is_same_v<To, From> && !kIs16Bits<To>) {
    current_gpu().table()[out.dtype].map(out, Formula::identity, {{{in.data, in.stride, 1, 0}}});
  } else {
    fill_from(static_cast<Out<To>>(out), ElementOf<From>{in});
  }
}

template <class T>
struct TakenRows {
  In<T> in;
  const Index* rows;

  __device__ T operator()(Index row, Index col) const { return in.at(rows[row] - 1, col); }
};

template <class T>
void take_widened_rows(Out<float> out, In<T> in, const Index* rows) {
  fill_from(out, TakenRows<T>{in, rows});
}

template <class To, class From>
struct PutRowsStep {
  Out<To> out;
  In<From> in;
  const Index* rows;

  __device__ From load(Index row, Index col) const { return in.at(row, col); }
  __device__ void store(Index row, Index col, From value) const {
    out.at(rows[row] - 1, col) = convert_element<To>(value);
  }
};

template <class To, class From>
void put_rows(Out<To> out, In<From> in, const Index* rows) {
  each_element(in.rows, in.cols, PutRowsStep<To, From>{out, in, rows});
}

}  // namespace

void install_convert(KernelTable& table) {
  table.for_every_dtype([&]<class T>(Kernels& kernels) {
    table.for_every_dtype([&]<class To>(Kernels&) {
      constexpr int kTo = static_cast<int>(kDTypeOf<To>);
      bind<convert<To, T>>(kernels.convert[kTo]);
      if constexpr (std::is_floating_point_v<T> && (std::is_same_v<To, T> || kIs16Bits<To>))
        bind<put_rows<To, T>>(kernels.put_rows[kTo]);
    });
    if constexpr (kIs16Bits<T>) bind<take_widened_rows<T>>(kernels.take_rows);
  });
}

}  // namespace lumat::cuda
