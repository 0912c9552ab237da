// Kernels written in Lua. The first pass is generated code, and the launches and the merging of
// partial sums are those of the built-in operations.
#include "kernels/cuda/elementwise/operands.cuh"
#include "kernels/cuda/fused/fused_inputs.cuh"
#include "kernels/cuda/fused/fused_source.h"
#include "kernels/cuda/reduce/columns.cuh"
#include "kernels/cuda/reduce/rows.cuh"
#include "kernels/cuda/reduce/sinks.cuh"
#include "kernels/cuda/simd/each_element.cuh"

namespace lumat::cuda {
namespace {

static_assert(FusedInputs<float>::kMost == Program::kMaxInputs);

template <class T>
CompiledKernel kernel_for(const Fused& fused, FusedVariant variant) {
  return CompiledKernel::cached(fused_key(fused, kDTypeOf<T>, variant), [&] {
    return fused_compilation(fused, kDTypeOf<T>, {&variant, 1});
  });
}

template <class T>
FusedInputs<T> inputs_of(const Fused& fused) {
  FusedInputs<T> typed{fused.rows, fused.cols, {}};
  auto* next = typed.inputs;
  for (const Operand& input : fused.inputs()) {
    *next++ = {static_cast<const T*>(input.data), input.row_step, static_cast<T>(input.constant)};
  }
  return typed;
}

template <class T>
void fused_map(Out<T> out, const Fused& fused) {
  launch_map<T>(kernel_for<T>(fused, {FusedForm::map, true}), packed_columns(out, fused.inputs()),
                FusedMap<T>{out, inputs_of<T>(fused)});
}

template <class T>
void fused_row_sums(Results results, const Fused& fused) {
  using Sum = reducers::Sum<T>;
  const bool by_packs = rows_are_aligned<T>(fused.inputs(), fused.rows);
  reduce_each_row_with<Sum, T>(kernel_for<T>(fused, {FusedForm::row_sums, by_packs}),
                               inputs_of<T>(fused), ResultSink<Sum>{results});
}

template <class T>
void fused_col_sums(Results results, const Fused& fused) {
  using Sum = reducers::Sum<T>;
  const bool by_packs =
      fused.cols % kFullWidth<T> == 0 && rows_are_aligned<T>(fused.inputs(), fused.rows);
  reduce_columns_with<Sum, T>(kernel_for<T>(fused, {FusedForm::col_sums, by_packs}),
                              by_packs ? kFullWidth<T> : 1, inputs_of<T>(fused),
                              AllRows{fused.rows}, ResultSink<Sum>{results});
}

}  // namespace

void install_fused(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<fused_map<T>>(kernels.fused_map);
    bind<fused_row_sums<T>>(kernels.fused_row_sums);
    bind<fused_col_sums<T>>(kernels.fused_col_sums);
  });
}

}  // namespace lumat::cuda
