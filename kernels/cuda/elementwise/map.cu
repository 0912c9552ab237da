// Elementwise kernels: the shared formulas, and counting.
#include <utility>

#include "kernels/cuda/elementwise/formulas.cuh"
#include "kernels/cuda/elementwise/operands.cuh"
#include "kernels/cuda/normalize/rescale.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

// An Operand with its type.
template <class T>
struct Input {
  const T* data;
  Index row_step;
  bool varies_along_row;
  T constant;

  // A value for the whole row stays in the pack's first element. Copying it to the others would
  // wait for it, and delay the loads that follow.
  template <int kWidth>
  __device__ Pack<T, kWidth> load(Index row, Index col) const {
    if (varies_along_row) return Pack<T, kWidth>::load(data + row * row_step + col);
    return {data == nullptr ? constant : data[row * row_step]};
  }

  template <int kWidth>
  __device__ T element(Pack<T, kWidth> loaded, int i) const {
    return varies_along_row ? loaded.values[i] : loaded.values[0];
  }
};

template <class F, class T>
struct MapStep {
  Out<T> out;
  Input<T> inputs[F::kInputs];
  T parameters[MapArguments::kMaxParameters];

  template <int kWidth>
  struct Loaded {
    Pack<T, kWidth> inputs[F::kInputs];
  };

  MapStep(Out<T> result, const MapArguments& arguments) : out(result) {
    for (int k = 0; k < F::kInputs; ++k) {
      const Operand& input = arguments.inputs[k];
      inputs[k] = {static_cast<const T*>(input.data), input.row_step, input.col_step != 0,
                   static_cast<T>(input.constant)};
    }
    for (int k = 0; k < MapArguments::kMaxParameters; ++k) {
      parameters[k] = static_cast<T>(arguments.parameters[k]);
    }
  }

  template <int kWidth>
  __device__ Loaded<kWidth> load(Index row, Index col) const {
    Loaded<kWidth> loaded;
    LUMAT_UNROLL
    for (int k = 0; k < F::kInputs; ++k) {
      loaded.inputs[k] = inputs[k].template load<kWidth>(row, col);
    }
    return loaded;
  }

  template <int kWidth, std::size_t... kInput, std::size_t... kParameter>
  __device__ T evaluate(const Loaded<kWidth>& loaded, int i, std::index_sequence<kInput...>,
                        std::index_sequence<kParameter...>) const {
    return F::of(inputs[kInput].element(loaded.inputs[kInput], i)..., parameters[kParameter]...);
  }

  template <int kWidth>
  __device__ Pack<T, kWidth> compute(const Loaded<kWidth>& loaded) const {
    Pack<T, kWidth> result;
    LUMAT_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      result.values[i] = evaluate(loaded, i, std::make_index_sequence<F::kInputs>(),
                                  std::make_index_sequence<F::kParameters>());
    }
    return result;
  }
};

template <class F, class T>
void map_formula(Out<T> out, const MapArguments& arguments) {
  if constexpr (std::is_same_v<F, formulas::rescale_formula>) {
    if (rescales_columns(arguments)) return rescale_columns(out, arguments);
  }
  if (out.gap_free() && arguments.read_as_one_row(out.cols)) out = out.as_one_row();
  launch_map<T>(map_kernel<T, MapStep<F, T>>, packed_columns(out, arguments.inputs),
                MapStep<F, T>(out, arguments));
}

template <class T>
void map(Out<T> out, Formula formula, const MapArguments& arguments) {
  formulas::with_type_of<T>(formula, [&]<class F>() { map_formula<F>(out, arguments); });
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

}  // namespace

void install_map(KernelTable& table) {
  table.for_reals_and_int([&]<class T>(Kernels& kernels) {
    bind<map<T>>(kernels.map);
    bind<arange<T>>(kernels.arange);
  });
}

}  // namespace lumat::cuda
