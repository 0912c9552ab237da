// Elementwise kernels: the shared formulas, conversions and counting.
#include <utility>

#include "kernels/cuda/each_element.cuh"
#include "kernels/cuda/pack.cuh"

namespace lumat::cuda {
namespace {

#define LUMAT_FORMULA \
  template <class V>  \
  __device__ static V

// CUDA's own functions are within 2 ulp everywhere, and the memory bus hides their cost.
namespace math {
using std::abs;
using std::erfc;
using std::exp;
using std::floor;
using std::log;
using std::pow;
using std::sqrt;
using std::tanh;
LUMAT_FORMULA select(bool condition, V yes, V no) { return condition ? yes : no; }
template <class V>
__device__ bool is_nan(V x) {
  return std::isnan(x);
}
}  // namespace math

#include "kernels/formulas.inc"

// An Operand with its type.
template <class T>
struct Input {
  const T* data;
  Index row_step;
  bool varies_along_row;
  T constant;

  template <int kWidth>
  __device__ Pack<T, kWidth> load(Index row, Index col) const {
    if (varies_along_row) return Pack<T, kWidth>::load(data + row * row_step + col);
    return Pack<T, kWidth>::filled_with(data == nullptr ? constant : data[row * row_step]);
  }
};

// Columns are counted in packs, from first_col on.
template <class F, class T, int kWidth>
struct MapStep {
  Out<T> out;
  Index first_col;
  Input<T> inputs[F::kInputs];
  T parameters[MapArguments::kMaxParameters];

  struct Loaded {
    Pack<T, kWidth> inputs[F::kInputs];
  };

  MapStep(Out<T> result, const MapArguments& arguments, Index first)
      : out(result), first_col(first) {
    for (int k = 0; k < F::kInputs; ++k) {
      const Operand& input = arguments.inputs[k];
      inputs[k] = {static_cast<const T*>(input.data), input.row_step, input.col_step != 0,
                   static_cast<T>(input.constant)};
    }
    for (int k = 0; k < MapArguments::kMaxParameters; ++k) {
      parameters[k] = static_cast<T>(arguments.parameters[k]);
    }
  }

  __device__ Loaded load(Index row, Index pack) const {
    Loaded loaded;
    LUMAT_UNROLL
    for (int k = 0; k < F::kInputs; ++k) {
      loaded.inputs[k] = inputs[k].template load<kWidth>(row, first_col + pack * kWidth);
    }
    return loaded;
  }

  template <std::size_t... kInput, std::size_t... kParameter>
  __device__ T evaluate(const Loaded& loaded, int i, std::index_sequence<kInput...>,
                        std::index_sequence<kParameter...>) const {
    return F::of(loaded.inputs[kInput].values[i]..., parameters[kParameter]...);
  }

  __device__ void store(Index row, Index pack, const Loaded& loaded) const {
    Pack<T, kWidth> result;
    LUMAT_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      result.values[i] = evaluate(loaded, i, std::make_index_sequence<F::kInputs>(),
                                  std::make_index_sequence<F::kParameters>());
    }
    result.store(out.row(row) + first_col + pack * kWidth);
  }
};

// The leading columns that can go by packs. A remainder costs a second launch, which pays only for
// large matrices.
template <class T>
Index packed_columns(Out<T> out, const MapArguments& arguments) {
  constexpr Index kWorthTwoLaunches = 1 << 16;
  if (!rows_are_aligned(out.data, out.stride, out.rows)) return 0;
  for (const Operand& input : arguments.inputs) {
    const T* data = static_cast<const T*>(input.data);
    if (input.col_step != 0 && !rows_are_aligned(data, input.row_step, out.rows)) return 0;
  }
  const Index remainder = out.cols % kFullWidth<T>;
  return remainder == 0 || out.size() >= kWorthTwoLaunches ? out.cols - remainder : 0;
}

template <class F, class T>
void map(Out<T> out, const MapArguments& arguments) {
  constexpr int kWidth = kFullWidth<T>;
  if (out.gap_free() && arguments.read_as_one_row(out.cols)) out = out.as_one_row();
  const Index packed = packed_columns(out, arguments);
  if (packed > 0) {
    each_element<2>(out.rows, packed / kWidth, MapStep<F, T, kWidth>(out, arguments, 0));
  }
  if (packed < out.cols) {
    each_element<4>(out.rows, out.cols - packed, MapStep<F, T, 1>(out, arguments, packed));
  }
}

template <class T>
struct ElementOf {
  In<T> in;

  __device__ T operator()(Index row, Index col) const { return in.at(row, col); }
};

template <class To, class From>
void convert(Out<To> out, In<From> in) {
  if constexpr (std::is_same_v<To, From>) {
    map<formulas::identity_formula, To>(out, {{{in.data, in.stride, 1, 0}}});
  } else {
    fill_from(out, ElementOf<From>{in});
  }
}

template <class T>
struct Counting {
  double first;

  __device__ T operator()(Index, Index col) const { return counted_from<T>(first, col); }
};

template <class T>
void arange(Out<T> out, double first) {
  fill_from(out, Counting<T>{first});
}

__global__ void do_nothing() {}

}  // namespace

void check_kernels_load() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, do_nothing), "loading lumat's kernels");
}

void install_map(KernelTable& table) {
  table.for_every_dtype([&]<class T>(Kernels& kernels) {
    formulas::for_each<T>(
        [&]<class F>(Formula formula) { bind<map<F, T>>(kernels.map[static_cast<int>(formula)]); });
    table.for_every_dtype([&]<class To>(Kernels&) {
      bind<convert<To, T>>(kernels.convert[static_cast<int>(kDTypeOf<To>)]);
    });
    bind<arange<T>>(kernels.arange);
  });
}

}  // namespace lumat::cuda
