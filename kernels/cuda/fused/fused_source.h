// Turns a Program into CUDA C++.
#pragma once

#include "kernels/common/fused/program.h"
#include "kernels/cuda/fused/nvrtc.h"

namespace lumat::cuda {

enum class FusedForm : std::uint8_t { map, row_sums, col_sums };

struct FusedVariant {
  FusedForm form;
  bool by_packs;  // always for a map, whose one kernel also takes single elements
};

// The code depends on the program, the dtype and the kind of each input, never on its values.
Compilation fused_compilation(const Fused& fused, DType dtype,
                              std::span<const FusedVariant> kernels);

// The same for two calls if, and only if, their code is.
std::string fused_key(const Fused& fused, DType dtype, FusedVariant kernel);

}  // namespace lumat::cuda
